import pytest

from ck_explorer.catalog.catalog import library_of
from ck_explorer.rules.support.families.classes import EXPLICIT, MODELLED, rules_for


@pytest.mark.parametrize("fixture", ["old", "new"])
def test_every_unfused_convolution_class_has_rules(request, fixture):
    catalog = request.getfixturevalue(fixture)
    names = set(catalog.filter(operation="conv", fused_op="PassThrough").instances["template"])
    assert len(names) > 15
    for kernel in library_of(catalog).classes:
        if kernel.name in names - {EXPLICIT}:
            assert rules_for(kernel) is MODELLED[kernel.name], kernel.name
