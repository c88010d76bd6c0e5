"""A real ipykernel, driven as a front end drives it."""

from jupyter_client.manager import start_new_kernel


class Session:
    def __init__(self, url):
        self.manager, self.client = start_new_kernel(startup_timeout=120)
        self.run(f"%load_ext sk_magics\n%skconfig --model m --base-url {url}")
        self.run("import sk_magics as sk\nkernel = sk.get_kernel()")
        self.run("%%skfunction ask\n{{$input}}")

    def messages(self, source):
        """All that the kernel publishes for a cell."""
        published = []
        self.client.execute_interactive(
            source, timeout=60, output_hook=published.append, allow_stdin=False, stop_on_error=False
        )
        return published

    def run(self, source):
        """The cell's outputs as text: its result, what it printed, and the name of its error."""
        contents = [message["content"] for message in self.messages(source) if "comm" not in message["msg_type"]]
        return "".join(
            each.get("ename") or each.get("text") or each.get("data", {}).get("text/plain", "") for each in contents
        )

    def saved(self, source):
        """The cell's displays as a notebook would hold them, with every update applied."""
        displays = {}
        for at, message in enumerate(self.messages(source)):
            if message["msg_type"] in ("display_data", "update_display_data", "execute_result"):
                displays[message["content"].get("transient", {}).get("display_id", at)] = message["content"]["data"]
        return [data for data in displays.values() if data]

    def close(self):
        self.client.stop_channels()
        self.manager.shutdown_kernel(now=True)
