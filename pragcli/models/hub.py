"""Loading Hugging Face models by id or folder, with one clear message where that fails."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import torch

from pragcli.core.errors import UserError, first_line


@dataclass(frozen=True)
class HubModel:
    name: str
    trust_remote_code: bool = False
    revision: str | None = None

    @staticmethod
    def could_be(name: str) -> bool:
        return "/" in name or (bool(name) and Path(name, "config.json").is_file())

    @cached_property
    def identity(self) -> str:
        """Changes when the model does, but not when it is moved. Fetches no weights."""
        if (folder := Path(self.name)).is_dir():
            if not (folder / "config.json").is_file():
                raise UserError(f"{folder} is not a Hugging Face model: it has no config.json.")
            digest = hashlib.sha256()
            for file in sorted(path for path in folder.iterdir() if path.is_file()):
                with file.open("rb") as content:
                    digest.update(hashlib.file_digest(content, "sha256").digest())
            return digest.hexdigest()[:16]
        from huggingface_hub import hf_hub_download

        try:
            return Path(hf_hub_download(self.name, "config.json")).parent.name[:16]  # its commit
        except Exception as error:  # the hub's client raises many unrelated types
            raise self._unavailable(error) from None

    def load(self, kind: str, **options: Any) -> Any:
        """Call `from_pretrained` of one of transformers' Auto classes."""
        import transformers  # slow, and most commands never need it

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        try:
            return getattr(transformers, kind).from_pretrained(
                self.name, trust_remote_code=self.trust_remote_code, **options
            )
        except Exception as error:
            if "trust_remote_code" in str(error):
                raise UserError(
                    f"{self.name} runs its own code. To allow that, pass --trust-remote-code."
                ) from None
            if "Unrecognized configuration class" in str(error):
                raise UserError(
                    f"{self.name} is the wrong kind of model for this option."
                ) from None
            raise self._unavailable(error) from None

    def network(self, kind: str, device: torch.device, dtype: torch.dtype = torch.float32) -> Any:
        """Load the weights with one of transformers' Auto classes, ready to compute on `device`."""
        return self.load(kind, dtype=dtype).to(device).eval()

    def _unavailable(self, error: Exception) -> UserError:
        return UserError(
            f"The model {self.name} can't be loaded ({first_line(error)}). Check its name and the "
            "connection, or name a folder that holds it."
        )
