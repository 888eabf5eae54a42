import pandas as pd
import pytest

import ck_explorer as ckx
from ck_explorer.catalog.twins import twins
from tests.scanner.little_ck import HEADERS, KERNEL, add, checkout, source

PLAIN = {"layout": "NHWGC", "data_type": "fp16", "fused_op": "PassThrough"}
XDL = "DeviceGroupedConvFwdMultipleABD_Xdl_CShuffle"
WAVES = "    static constexpr index_t Waves"


@pytest.mark.parametrize(
    ("code", "count"),
    [
        ("// ConvSpec::OddC is for later.", 2),
        ("static constexpr bool Pads = ConvForwardSpecialization == ConvSpec::OddC;", 0),
        ("static constexpr bool Pads = ConvForwardSpecialization != ConvSpec::Default;", 0),
    ],
)
def test_a_scan_finds_twins_only_where_the_source_ignores_the_label(tmp_path, code, count):
    text = HEADERS[KERNEL].replace("Filter1x1Pad0 };", "Filter1x1Pad0, OddC };")
    enum, _, kernel = text.partition("template <typename Data> struct Interface")
    opening = '#pragma once\n#include "ck/spec.hpp"\nnamespace ck::tensor_operation::device {\n'
    kernel = f"template <typename Data> struct Interface{kernel}".replace(WAVES, f"{code}\n{WAVES}")
    headers = {"include/ck/spec.hpp": enum + "}}}\n", KERNEL: opening + kernel.replace("}}}", "}")}
    body = add("toys<Plain>") + add("toys<ConvSpec::OddC>")
    catalog = ckx.scan(checkout(tmp_path, {"toy_xdl.cpp": source(body)}, headers))
    assert len(catalog) == 4
    assert len(list(twins(catalog))) == count


def test_every_grouped_oddc_instance_is_a_twin_and_no_other(new):
    found = dict(twins(new))
    assert set(found) == set(new.filter(family="grouped_conv", specialization="OddC"))
    assert len(found) == 606
    assert sum(not twin.is_same_on_rdna for twin in found.values()) == 81
    assert all(twin.default in new for twin in found.values())


def test_descriptions_say_so_but_cks_own_text_stays(new):
    instance, twin = next(pair for pair in twins(new) if not pair[1].is_same_on_rdna)
    description = ckx.describe(instance)
    for text in (" ".join(description.explain().split()), description._repr_html_()):
        assert f"a twin of the Default instance {twin.default.id}" in text
        assert "waves of 32" in text
    assert "twin" not in description.detailed() and "ODD_C" in description.detailed()
    assert "Twins. In" in ckx.describe(instance.type_string, new).explain()
    for other in (twin.default, next(iter(new.filter(family="conv", specialization="OddC")))):
        assert "twin" not in ckx.describe(other).explain()


def test_charts_give_the_label_no_credit(old):
    joined = ckx.join(ckx.load_timings(), old)
    # The non-grouped class does implement OddC.
    is_grouped = joined["kernel"].astype(str).str.startswith("DeviceGrouped")
    assert not joined.loc[~is_grouped, "twin"].any()
    joined = joined[is_grouped]
    labelled = joined[joined["specialization"] == "OddC"]
    assert len(labelled) and labelled["twin"].all()
    assert not joined.loc[joined["specialization"] == "Default", "twin"].any()
    kind = labelled[["gpu", "direction", "data_type"]].iloc[0]
    rows = joined[(joined[kind.index].astype(str) == kind).all(axis=1)]
    for figure in (
        ckx.plots.trait_effect(rows, "specialization"),
        ckx.plots.parallel_coordinates(rows),
    ):
        assert "OddC counts as Default" in figure.to_json().replace("\\u003cbr\\u003e", " ")
        assert '"OddC"' not in figure.to_json()


def test_prune_lists_them(old):
    part = old.filter(template=XDL, **PLAIN)
    result = ckx.prune(ckx.load_timings().head(5), part)
    assert set(result.twins["id"]) == set(part.filter(specialization="OddC").instances.index)
    assert set(old.instances.loc[result.twins["twin_of"], "specialization"]) == {"Default"}
    assert pd.notna(result.twins["line"]).all()
    assert f"{len(result.twins)} instances" in str(result)
