"""Reading TOML recipes, for training and for quantization."""

import os
import re
from pathlib import Path
from typing import Annotated, TypeVar

import tomli
from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError, ValidationInfo

from sodedge.errors import SodEdgeError
from sodedge.files import StrPath


def _resolve(path: Path, info: ValidationInfo) -> Path:
    for name in re.findall(r"\$\{(\w+)\}", str(path)):
        if name not in os.environ:
            raise ValueError(f"the environment variable {name} is not set")
    return Path(info.context or ".", Path(os.path.expandvars(path)).expanduser())


RecipePath = Annotated[Path, AfterValidator(_resolve)]
"""A path relative to the recipe's folder, in which `~` and `${NAME}` are expanded."""


class Section(BaseModel):
    """A table of a recipe. An unknown key is an error, because it is usually a typing mistake."""

    model_config = ConfigDict(extra="forbid", frozen=True)


SectionT = TypeVar("SectionT", bound=Section)


def read_recipe(path: StrPath, schema: type[SectionT]) -> SectionT:
    path = Path(path)
    try:
        tables = tomli.loads(path.read_text(encoding="utf-8-sig"))
        return schema.model_validate(tables, context=path.absolute().parent)
    except ValidationError as error:
        problems = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
        raise SodEdgeError(f"{path}: {'; '.join(problems)}") from error
    except OSError as error:
        raise SodEdgeError(f"{path}: {error.strerror}") from error
    except ValueError as error:
        raise SodEdgeError(f"{path} is not TOML in UTF-8: {error}") from error
