"""Reading the user's own config folder, so that no file in it is misread or silently passed over."""

import re
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path

import yaml
from hydra._internal.core_plugins import file_config_source
from hydra._internal.sources_registry import SourcesRegistry
from hydra.plugins.config_source import ConfigLoadError, ConfigResult
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from rlsweep.errors import UsageError

BUILT_IN = Path(str(files("rlsweep_conf")))
_MISREAD_NUMBER = re.compile(r"[-+]?(0[0-7_]+|\d[\d_]*(:[0-5]?\d)+)")  # YAML 1.1 has octal and base 60

_places: dict[str, str] = {}


def read_users_files_strictly() -> None:
    SourcesRegistry.instance().types["file"] = FileConfigSource


def keys_in_users_files() -> set[str]:
    return set(_places)


def place_of(message: str) -> str:
    """Where one of the user's files sets the first setting that an error's message names, if one does."""
    return next((f" ({_places[word]})" for word in re.findall(r"[\w.]*\w", message)[:6] if word in _places), "")


class FileConfigSource(file_config_source.FileConfigSource):
    """Hydra registers its own again in each process of a launcher, and lets one of the same name stand."""

    def __init__(self, provider: str, path: str) -> None:
        super().__init__(provider, path)
        folder = Path(self.path)
        if provider == "main" or folder.resolve() == BUILT_IN.resolve():  # it takes the place of the built-in one
            return
        groups = [group.name for group in BUILT_IN.iterdir() if group.is_dir()]
        for file in [folder / "config.yaml", *(file for group in groups for file in folder.glob(f"{group}/**/*.*"))]:
            if file.suffix.lower() in (".yml", ".yaml") and file.suffix != ".yaml":
                raise UsageError(f"Hydra would ignore {file}. Rename it to end in .yaml.")
            if file.suffix == ".yaml" and file.is_file() and (BUILT_IN / file.relative_to(folder)).exists():
                raise UsageError(f"Hydra would ignore {file}, because a built-in file has that name. Rename it.")

    def load_config(self, config_path: str) -> ConfigResult:
        path = Path(self.path) / self._normalize_file_name(config_path)
        if not path.is_file():
            raise ConfigLoadError(f"Config not found : {path}")
        try:
            text = path.read_text("utf-8-sig")
            # Hydra itself would miss a header that comes after a comment or a ---.
            header = self._get_header_dict("\n".join(re.findall(r"^#\s*@package\b.*", text, re.MULTILINE)))
            config = OmegaConf.create(text)
            tree = yaml.compose(text, yaml.SafeLoader)
        except UnicodeDecodeError as error:
            line = error.object[: error.start].count(b"\n") + 1
            raise UsageError(f"{path}, line {line}: this is not UTF-8 text. Save the file as UTF-8.") from error
        except yaml.MarkedYAMLError as error:
            raise UsageError(
                f"{path}, line {error.problem_mark and error.problem_mark.line + 1}: {error.problem}."
            ) from error
        except (yaml.YAMLError, OmegaConfBaseException, ValueError, AssertionError) as error:
            raise UsageError(f"{path}: {' '.join(str(error).split()) or 'it should hold settings'}") from error
        if not text.strip():
            raise UsageError(f"{path} is empty.")
        if tree is not None and not isinstance(tree, yaml.MappingNode):
            raise UsageError(f"{path}, line {tree.start_mark.line + 1}: it should hold settings, as key: value.")
        group = "" if header["package"] == "_global_" else config_path.rpartition("/")[0]
        for key, node in _settings(tree, group):
            place = _places[key] = f"{path}, line {node.start_mark.line + 1}"
            if node.tag.endswith(":int") and _MISREAD_NUMBER.fullmatch(node.value):
                number = yaml.safe_load(node.value)
                raise UsageError(f"{place}: YAML reads {node.value} as {number}. Write a plain number, or quote it.")
        return ConfigResult(self.provider, f"{self.scheme()}://{self.path}", config, header)


def _settings(node: yaml.Node | None, key: str) -> Iterator[tuple[str, yaml.Node]]:
    if isinstance(node, yaml.MappingNode):
        for name, value in node.value:
            yield from _settings(value, f"{key}.{name.value}".lstrip("."))
    elif isinstance(node, yaml.SequenceNode):
        for item in node.value:
            yield from _settings(item, key)
    elif node is not None:
        yield key, node
