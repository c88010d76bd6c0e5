"""The live views. Python owns the data, and the scripts in `sk_magics.web` draw it."""

from sk_magics.notebook.widgets.plan import PlanPanel
from sk_magics.notebook.widgets.skills import SkillsPanel
from sk_magics.notebook.widgets.trace import TracePanel

__all__ = ["PlanPanel", "SkillsPanel", "TracePanel"]
