"""Named collections of texts, recalled by meaning."""
