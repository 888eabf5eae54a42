import re
from html.parser import HTMLParser

import pytest

import ck_explorer as ckx
from ck_explorer.api.describe import on_gpu
from ck_explorer.catalog.catalog import library_of
from ck_explorer.description import glossary
from ck_explorer.reflect.instance import fields_of
from tests.description.samples import NAME, first, of_every_class, square

#: What JupyterLab leaves of an untrusted notebook's output includes these.
SAFE_TAGS = {"div", "span", "details", "summary", "b", "code", "table", "tr", "td", "th"}
PICTURES = "<details><summary><b>Data movement.*?ckx.tile_layout.</span></div></div></details>"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text, self._open = set(), set(), "", []
        # An untrusted notebook shows the pictures' branch without its SVG.
        html = re.sub(
            PICTURES,
            "",
            html,
            flags=re.S,
        )
        self.feed(re.sub("<style>.*?</style>", "", html, flags=re.S))
        assert not self._open

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attrs)
        self._open.append(tag)

    def handle_endtag(self, tag):
        assert self._open.pop() == tag

    def handle_data(self, data):
        self.text += data


@pytest.mark.parametrize("name", ["2024-10", "2026-05"])
@pytest.mark.slow
def test_every_class_shows_each_parameter_with_its_meaning(name):
    catalog = ckx.load_catalog(name)
    for instance in of_every_class(catalog, 1):
        description = on_gpu(ckx.describe(instance, catalog), None)
        page, explained = (
            Page(description._repr_html_()),
            " ".join(description.explain(glossary=True).split()),
        )
        assert page.tags <= SAFE_TAGS and page.attributes <= {"style", "class", "title", "open"}
        for field in fields_of(instance):
            assert field.name in page.text, (instance, field)
            assert glossary.meaning(field) and glossary.meaning(field) in page.text
            assert glossary.meaning(field) in explained
        assert f"In {name} it is {instance.id}, defined at library/" in page.text


def test_only_values_that_differ_from_a_default_are_marked(old):
    assert "default is" not in Page(ckx.describe(square(old))._repr_html_()).text
    text = Page(ckx.describe(square(old).replace(NumGroupsToMerge=8))._repr_html_()).text
    assert text.count("default is") == 1 and "8NumGroupsToMerge default is 1" in text
    assert "No instance of 2026-05 or 2024-10 has these arguments" in text


def test_the_header_and_line_come_first(new):
    text = Page(ckx.describe("dd6004f543de", new)._repr_html_()).text
    assert "_V3Defined at device_grouped_conv_fwd_xdl_comp_instance.hpp:157Signature" in text
    assert text.index("library/") > text.index("Block tile")


def test_the_lds_is_that_of_the_chosen_gpu(new):
    description = ckx.describe("dd6004f543de", new)
    for gpu, size in (("MI300X", "65,536"), ("MI355X", "65,984")):
        text = Page(on_gpu(description, gpu)._repr_html_()).text
        assert re.findall(r"LDS on (\w+) \(derived\)(\S+)", text) == [(gpu, size)]


@pytest.mark.parametrize(
    ("gpu", "targets"),
    [
        (None, {"gfx90a", "gfx11-generic", "gfx12-generic"}),
        ("MI250X", {"gfx90a"}),
        ("gfx1101", {"gfx11-generic"}),
        ("MI300X", set()),
    ],
)
def test_compiled_figures_have_their_target_and_are_never_another_gpus(new, gpu, targets):
    compiled = new.resources.dropna(subset="vgprs")
    everywhere = compiled["id"].value_counts().idxmax()
    rows = compiled[compiled["id"] == everywhere].set_index("target")
    description = on_gpu(ckx.describe(everywhere, new), gpu)
    text = Page(description._repr_html_()).text
    shown = dict(re.findall(r"Compiled for (\S+) .*?Vector registers(\d+)", text))
    assert shown == {target: str(rows.loc[target, "vgprs"]) for target in targets}
    for words in (repr(description), " ".join(description.explain().split())):
        assert set(re.findall(r"Compiled for (\S+)", words)) == targets


def test_an_edit_has_no_compiled_figures(new):
    assert "Compiled" not in ckx.describe(new["19ffcb0cdbfd"].replace(AK1=4))._repr_html_()


def test_every_line_has_the_same_four_columns(new):
    html = ckx.describe("19ffcb0cdbfd", new)._repr_html_()
    cells = re.findall(r'<span class="ckx-(\w+)" style="[^"]*;width:(\d+)%"', html)
    assert [kind for kind, _ in cells[:4]] == ["term", "value", "parameter", "meaning"]
    assert cells == cells[:4] * (len(cells) // 4)


def test_the_pictures_wait_in_a_folded_branch(new):
    description = ckx.describe("19ffcb0cdbfd", new)
    before, _, branch = description._repr_html_().partition("<details><summary><b>Data movement")
    assert "<svg" in branch and "<svg" not in before
    assert "<svg" not in on_gpu(description, "MI300X")._repr_html_()
    assert "<svg" not in ckx.describe(description.instance.replace(AK1=0))._repr_html_()


def cells(instance):
    table = re.search('<table class="ckx-tile".*?</table>', ckx.describe(instance)._repr_html_())
    return ["".join(re.findall(r">(\d+)</td>", row)) for row in table[0].split("</tr>")[:-1]]


def test_the_drawing_gives_each_instruction_tile_its_wave(old, new):
    assert cells(square(old).replace(NPerBlock=64, NXdlPerWave=1)) == ["01", "23", "01", "23"]
    packed = first(new, template="DeviceGemmMX_Xdl_CShuffleV3").replace(
        MPerBlock=32, NPerBlock=128, MPerXDL=16, NPerXDL=16, MXdlPerWave=2, NXdlPerWave=4
    )
    assert cells(packed) == ["00110011"] * 2


@pytest.mark.parametrize("changes", [{"MPerBlock": 100}, {"MPerXDL": 0}, {"MPerBlock": 2**30}])
def test_a_tile_that_cannot_be_drawn_is_not(old, changes):
    html = ckx.describe(square(old).replace(**changes))._repr_html_()
    assert 'class="ckx-tile"' not in html and "Data tile size" in html


def test_users_text_stays_text(old):
    markup = "<img src=x onerror=alert(1)> $x$"
    renamed = type(old)(markup, old.instances, old.registrations, old.skipped, library_of(old))
    for description in (
        ckx.describe(NAME, renamed),
        ckx.describe(square(old), renamed),
        ckx.describe("DeviceGemmXdlUniversal<Default, RCR> BlkSize: 1, <script>", renamed),
    ):
        html = description._repr_html_()
        assert Page(html).tags <= SAFE_TAGS and markup in Page(html).text
        assert "$x$" not in html
