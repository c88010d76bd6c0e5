"""Skills in files: Semantic Kernel's folders and prompt YAML, and other notebooks."""

from sk_magics.formats.export import export_skill
from sk_magics.formats.folders import load_skills

__all__ = ["export_skill", "load_skills"]
