"""Values placed in a page's script."""

import json


def literal(value: object) -> str:
    """JSON without `<`: a name that holds `</script>` would end the element around it."""
    return json.dumps(value).replace("<", "\\u003c")
