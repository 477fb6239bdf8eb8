"""The ladder as a TypeScript module, and as the same module without its types.

Regenerate with `python -m gapbatch.views.typescript > typescript/gapbatch.ts`.
"""

import re
import sys
from importlib.resources import files

from gapbatch.core.vocabulary import REPAIRS, STATUS_FIELDS
from gapbatch.ladder.decision import FIXES
from gapbatch.ladder.rungs import CLASSIFIER_VERSION, LADDER
from gapbatch.views.script import literal

# The template brackets all that is TypeScript alone, so the lab needs no compiler.
_TYPE_SYNTAX = re.compile("«(.*?)»", re.DOTALL)


def typescript_module() -> str:
    """The text of `typescript/gapbatch.ts`."""
    return _render(_TYPE_SYNTAX.sub(r"\1", _template()))


def javascript_module() -> str:
    """What `tsc` makes of that module, layout and comments aside."""
    return _render(_TYPE_SYNTAX.sub("", _template()))


def _template() -> str:
    return (files("gapbatch.views") / "templates" / "gapbatch.ts.j2").read_text(encoding="utf-8")


def _render(template: str) -> str:
    from jinja2 import Environment, StrictUndefined

    environment = Environment(
        undefined=StrictUndefined, trim_blocks=True, keep_trailing_newline=True
    )
    environment.filters["literal"] = literal
    return environment.from_string(template).render(
        version=CLASSIFIER_VERSION,
        ladder=LADDER,
        status_fields=STATUS_FIELDS,
        repairs=REPAIRS,
        fixes=FIXES,
        # Unicode has no white space past the ideographic space, U+3000.
        whitespace="".join(filter(str.isspace, map(chr, range(0x3001)))),
    )


if __name__ == "__main__":
    sys.stdout.write(typescript_module())
