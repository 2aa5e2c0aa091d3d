import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from cracktone_edge.spreadsheet import constant_column, csv_lines, csv_text, guard, number_column, text_column, unguard


def test_formulas_become_text_and_numbers_stay_numbers():
    row = ["=1+1", "@x", "-cmd", "-20", -1.5, float("nan"), None, "a,b"]
    assert csv_text([row]) == "'=1+1,'@x,'-cmd,-20,-1.5,,,\"a,b\"\n"


@given(st.text("'=+-@1.a\t"))
def test_guarded_text_reads_back(text):
    assert unguard(guard(text)) == text


@given(st.lists(st.text("'=+-@1a%,\"\t\r\n "), min_size=1), st.text("=%s,a"))
def test_fast_columns_write_what_the_csv_module_writes(texts, constant):
    columns = [text_column(np.array(texts)), constant_column(constant), text_column(texts)]
    assert csv_lines(columns) == csv_text([[text, constant, text] for text in texts])


def test_an_unknown_number_is_an_empty_cell():
    columns = [number_column(np.array([0.5, np.nan, np.inf]), "%.2f"), number_column(np.arange(3), "%d")]
    assert csv_lines([*columns, constant_column(None)]) == "0.50,0,\n,1,\n,2,\n"
