"""Writing by column and drawing on several cores give the files that the plain ways do."""

from hypothesis import given
from hypothesis import strategies as st

from medassay.formats.write import csv_text, write_csv_blocks
from medassay.report.canvas import Drawing
from medassay.report.figure_pool import render_all

TEXTS = st.text('a1 =-@,"\n\r\té', max_size=3)
CELLS = [TEXTS, st.sampled_from(["", "case 1"]), st.floats(), st.integers(), st.none() | st.booleans() | st.floats()]
BLOCKS = st.lists(st.sampled_from(CELLS), min_size=3, max_size=3).flatmap(
    lambda kinds: st.lists(st.tuples(*kinds), min_size=1, max_size=4)
)


@given(blocks=st.lists(BLOCKS, max_size=3))
def test_a_table_written_by_column_is_that_written_by_row(tmp_path_factory, blocks):
    path = tmp_path_factory.getbasetemp() / "by_column.csv"
    write_csv_blocks(path, ["a", "b", "c"], [list(zip(*rows, strict=True)) for rows in blocks])
    assert path.read_bytes().decode() == csv_text(["a", "b", "c"], [row for rows in blocks for row in rows])


def test_figures_are_the_same_on_several_cores():
    drawings = [Drawing(1, 0.5, lambda figure, text=text: figure.text(0.1, 0.1, text)) for text in "abcd"]
    assert list(render_all(drawings, 2)) == [drawing.render() for drawing in drawings]
