"""transformers' Trainer, with an image processor and a dataset from `datasets`."""

import tempfile
from typing import Any

import datasets
import job
import transformers

processor = transformers.ViTImageProcessor()


def preprocess(batch: dict[str, Any]) -> dict[str, Any]:
    images = [image.convert("RGB") for image in batch["image"]]
    return {**processor(images, return_tensors="pt"), "labels": batch["label"]}


def note(model: Any, arguments: Any, inputs: dict[str, Any], outputs: Any) -> None:
    job.note(outputs.loss, inputs["labels"])


sizes = {"hidden_size": 4, "intermediate_size": 4, "num_attention_heads": 1, "patch_size": 56}
config = transformers.ViTConfig(**sizes, num_hidden_layers=1, num_labels=job.CLASSES)
model = transformers.ViTForImageClassification(config)
model.register_forward_hook(note, with_kwargs=True)
with tempfile.TemporaryDirectory() as output:
    arguments = transformers.TrainingArguments(
        output,
        per_device_train_batch_size=job.BATCH_SIZE,
        num_train_epochs=1,
        dataloader_num_workers=job.WORKERS,
        remove_unused_columns=False,
        use_cpu=True,
        disable_tqdm=True,
    )
    dataset = datasets.load_from_disk(job.FOLDER / "arrow").with_transform(preprocess)
    transformers.Trainer(model, arguments, train_dataset=dataset).train()
job.finish()
