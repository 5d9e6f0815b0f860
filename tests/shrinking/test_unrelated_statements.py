from textwrap import dedent

import pytest

from harness.shrinking.cuts import Source, apply_cuts
from harness.shrinking.unrelated_statements import unrelated_statements


@pytest.mark.parametrize(
    "marked",
    [
        """
        import widget
        def main():
            first = 1  # goes
            second = first + 1  # goes
            sizes = [1]
            sizes.append(2)
            widget.work(sizes)
        main()
        """,
        """
        import widget
        def size(given):
            spare = 3  # goes
            doubled = 2 * given
            return doubled
        count = 4
        widget.work(size(count))
        """,
        """
        import widget
        for turn in range(3):
            total = 0  # goes
            skip = True
            if skip:
                continue
            widget.work()
        """,
        """
        import widget
        class Row:
            size = 3
            def load(self):
                spare = 1  # goes
                self.loaded = True
        widget.work(Row())
        """,
        """
        import widget
        def main():
            spare = 1; widget.work()
        main()
        """,
        """
        import widget
        def main():
            size = 1
            widget.work(**locals())
        main()
        """,
    ],
    ids=["in a function", "what is returned", "control flow", "members of a class", "a shared line", "locals"],
)
def test_only_what_no_name_links_to_a_package_is_offered(marked):
    text = dedent(marked)
    kept = "".join(line for line in text.splitlines(keepends=True) if "# goes" not in line)
    assert apply_cuts(text, unrelated_statements(Source(text), None, keep_prints=False)) == kept
