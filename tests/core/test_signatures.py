import sys

import pytest

from rl_lab.core.settings import schema


@pytest.mark.skipif(sys.version_info < (3, 14), reason="annotations are lazy from Python 3.14 on")
def test_a_setting_may_be_annotated_with_a_name_that_only_type_checkers_import():
    def part(*, size: OnlyForTypeCheckers = 3):  # noqa: F821
        pass

    assert schema(part)[0]["size"].default == 3
