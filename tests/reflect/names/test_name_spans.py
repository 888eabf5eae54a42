import html
import json
import textwrap
from urllib.parse import quote, quote_plus

import pandas as pd
import pytest

import ck_explorer as ckx
from ck_explorer.reflect.names.logged_name import squeezed
from ck_explorer.reflect.names.name_spans import find_names

NAME = (
    "DeviceGroupedConvFwdMultipleABD_Xdl_CShuffle<256, 128, 128, 32, Default, "
    "32, 32, 2, 2, 8, 8, 8, 1, 1, 1>"
)
GEMM = (
    "DeviceGemmXdlUniversal<Default, CCR> BlkSize: 128, BlkTile: 128x16x64, WaveTile: 16x16, "
    "WaveMap: 4x1, VmemReadVec: 8x8, BlkGemmPipelineScheduler: Interwave, "
    "BlkGemmPipelineVersion: v2, BlkGemmPipelinePrefetchStages: 2"
)
AROUND = [
    *("{}.", "{} took 0.31 ms", "{}\t0.31", "{},0.31,12", "({})", "[{}]", "<{}>", "“{}”", "‘{}’?"),
    *("{}\x1b(B\x1b[m", "\x1b[1;32m{}\x1b[K", "\\033[32m{}\\033[0m", "`{}`", "**{}**", "_{}_"),
    *("| {} | 0.31 |", '"{}",0.31', "{}, Time: 0.31 ms", "{} TFlops: 12", "{}: slow", "{}\n3 more"),
    *("{}, AvgTime: 0.31", "{}, Grid_size 304", "{} -> slow", "```\n{}\n```", "{} +12% faster"),
    *("See https://example.org/a, where {} isn't fast", "Devices\n{}", "ck::device::{};", "{}\r\n"),
]
CHANGES = [
    html.escape,
    lambda name: f"<td><code>{html.escape(html.escape(name))}</code></td><td>3</td>",
    lambda name: (
        json.dumps({"log": f"a\n{name}\tb"}).replace("<", "\\u003c").replace(">", "\\u003e")
    ),
    lambda name: name.replace("_", "\\_").replace("<", "\\<").replace(">", "\\>"),
    lambda name: name.replace(" ", "\xa0"),
    lambda name: name.replace("Fwd", "\x1b[31mFwd\x1b[m").replace("Xdl", "X\u200bdl"),
    lambda name: name.replace("<", "**<"),
    lambda name: name.removeprefix("Device"),
    lambda name: textwrap.fill(name, 60, initial_indent="> ", subsequent_indent="> "),
    lambda name: textwrap.fill(name, 60, initial_indent="# ", subsequent_indent="#   "),
    lambda name: name.replace(", ", ', " \\\n    "', 1),
    quote,
]
RESPELT = [str.lower, str.upper, lambda name: name.replace("_", ""), lambda name: name[6:].lower()]


def forms(name):
    return [*(around.format(name) for around in AROUND), *(change(name) for change in CHANGES)]


@pytest.mark.parametrize("name", [NAME, GEMM], ids=["conv", "gemm"])
def test_a_name_is_found_however_it_arrives(name):
    for text in forms(name):
        found = [(squeezed(span.text), span.split_k) for span in find_names(text)]
        assert found == [(squeezed(name), None)], text


@pytest.mark.parametrize("name", [NAME, GEMM], ids=["conv", "gemm"])
def test_a_terminal_may_wrap_a_name_anywhere(name):
    for at in range(len(name)):
        (span,) = find_names(f"{name[:at]}\n{name[at:]}\n12 more")
        assert squeezed(span.text) == squeezed(name), at


def test_find_describe_and_join_read_a_name_alike(old):
    texts = [*forms(NAME), quote_plus(NAME), *(change(NAME) for change in RESPELT)]
    for text in texts:
        assert len(old.find(text)) == len(ckx.describe(text, old).instances) == 34, text
    timings = ckx.load_timings().head(1).iloc[[0] * len(texts)].assign(kernel=texts)
    joined = ckx.join(timings.reset_index(drop=True), old)
    assert set(joined["tile"]) == {"128x128x32"}
    assert len(pd.unique(joined["match"])) == 1


@pytest.mark.parametrize("catalog", ["old", "new"])
def test_every_form_of_name_in_a_catalogue_is_found_whole(request, catalog):
    catalog = request.getfixturevalue(catalog)
    for name in catalog.instances.drop_duplicates("template", keep="last")["type_string"].dropna():
        assert [span.text for span in find_names(f"Ran {name}. Next")] == [name.strip()]
        assert len(catalog.find(name.lower())) == len(catalog.find(name)), name


def test_several_names_keep_their_own_split_k(old):
    line = f"key=A:{NAME};B:{GEMM}, KBatch 4;C:{NAME}+2."
    assert [span.split_k for span in find_names(line)] == [None, 4, 2]
    assert len(old.find(line)) == 34 + len(old.find(GEMM)) > 34
    assert set(ckx.describe(line, old).instances) == set(old.find(line))


def test_a_label_of_a_later_version_belongs_to_the_name():
    assert [span.text for span in find_names(f"{GEMM}, NewField: 2, 0.3 ms")] == [
        f"{GEMM}, NewField: 2"
    ]


def test_a_cut_name_does_not_swallow_the_next():
    cut, whole = find_names(f"{NAME[:57]}\nPerf: 0.3 ms, {NAME}")
    assert (cut.text, cut.is_cut, whole.text, whole.is_cut) == (NAME[:57], True, NAME, False)


@pytest.mark.parametrize("text", ["DeviceMem buffer(4);", "a gemm < 3 > b", "hipDeviceProp<int>"])
def test_other_words_are_no_names(text):
    assert list(find_names(text)) == []
