from pathlib import Path

from ck_explorer.description.glossary import terms, value_meanings
from ck_explorer.model import enums
from tools.glossary_page import names_by_term, page


def test_the_page_is_written_from_the_glossary():
    assert (Path(__file__).parents[2] / "docs/reference/glossary.md").read_text(
        encoding="utf-8"
    ) == page()


def test_every_parameter_has_a_term():
    assert names_by_term().get(None) is None


def test_every_column_that_comes_from_a_parameter_has_a_term(new):
    covered = {column for term in terms() for column in term.columns.split()}
    of_the_class = {"template", "operation", "family", "direction", "instruction"}
    derived = {"tile", "lds_bytes", "type_string"}
    assert covered == set(new.instances.columns) - of_the_class - derived


def test_every_choice_is_explained():
    meanings = value_meanings()
    assert set(meanings["specialization"]) == set(enums.ConvFwdSpecialization)
    assert set(meanings["scheduler"]) == set(enums.PipelineScheduler)
    assert {*meanings["block_gemm"], *meanings["gridwise"]} == set(enums.PipelineVersion)
