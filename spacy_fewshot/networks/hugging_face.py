"""All that needs transformers: importing an encoder, and running one that is no BERT or XLM-R."""

import json
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..errors import FewshotError
from .bert import Bert, Config, is_bert


def _transformers() -> Any:
    try:
        import transformers
    except ImportError as error:
        raise FewshotError(
            "Importing a Hugging Face encoder, or running one that is no BERT or XLM-R, needs the "
            'train extra. In a clone of spacy-fewshot, run: pip install ".[train]"'
        ) from error
    return transformers


def config_of(model: Any) -> dict[str, Any]:
    if isinstance(model, Bert):
        return model.config
    return json.loads(model.config.to_json_string())


def load(name: str) -> tuple[Any, str]:
    """The model of this name or folder, as a `Bert` if it is one, and its tokenizer's JSON."""
    transformers = _transformers()
    tokenizer = transformers.AutoTokenizer.from_pretrained(name).backend_tokenizer.to_str()
    model = _without_pooler(transformers.AutoModel.from_pretrained(name, dtype="float32"))
    if not is_bert(config := config_of(model)):
        return model, tokenizer
    bert = Bert(config)
    bert.load_state_dict(model.state_dict())
    return bert.eval(), tokenizer


def build(config: Config) -> Any:
    transformers = _transformers()
    own_config = transformers.AutoConfig.for_model(**config)
    return _without_pooler(transformers.AutoModel.from_config(own_config, dtype="float32"))


def _without_pooler(model: Any) -> Any:
    if getattr(model, "pooler", None) is not None:
        model.pooler = None
    return model


def run(model: Any, embedded: Tensor, lengths: np.ndarray, layers: int) -> Tensor:
    """As `Bert.forward`, by way of a padded batch."""
    mask = torch.as_tensor(np.arange(lengths.max()) < lengths[:, None], device=embedded.device)
    padded = embedded.new_zeros(*mask.shape, embedded.shape[1])
    padded[mask] = embedded
    output = model(inputs_embeds=padded, attention_mask=mask, output_hidden_states=layers > 1)
    if layers > 1:
        return torch.stack(output.hidden_states[-layers:]).mean(0)[mask]
    return output.last_hidden_state[mask]
