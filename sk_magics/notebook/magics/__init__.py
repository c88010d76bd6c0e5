"""The magics. Each reads its line, calls the Python API and returns the result."""

from sk_magics.notebook.magics.chat import skchat
from sk_magics.notebook.magics.config import skconfig, skrecord
from sk_magics.notebook.magics.functions import skfunction, sknative
from sk_magics.notebook.magics.memory import skmemory
from sk_magics.notebook.magics.plan import skplan, sktrace
from sk_magics.notebook.magics.skills import skexport, skills, skimport

ALL_MAGICS = (skconfig, skrecord, skfunction, sknative, skimport, skexport, skills, skplan, sktrace, skchat, skmemory)
