"""The baseline of `benchmarks.predictions`: open_clip in float32, served by LitServe with no storage.

python -m benchmarks.predictions_peer PORT WORKERS BATCH DEVICE MODEL [PRETRAINED]
"""

import io
import sys

import joblib
import litserve
import open_clip
import torch
from PIL import Image

PROMPTS = ["This is not glaucoma", "This is glaucoma"]
BATCH_TIMEOUT_SECONDS = 0.01


class ZeroShotAPI(litserve.LitAPI):
    def __init__(
        self, thread_count: int, batch_size: int, model_name: str, pretrained: str | None = None
    ) -> None:
        super().__init__(
            max_batch_size=batch_size, batch_timeout=BATCH_TIMEOUT_SECONDS if batch_size > 1 else 0.0
        )
        self.thread_count, self.model_name, self.pretrained = thread_count, model_name, pretrained

    def setup(self, device):
        torch.set_num_threads(self.thread_count)
        self.model, self.transform = open_clip.create_model_from_pretrained(
            self.model_name, self.pretrained, device=device
        )
        with torch.inference_mode():
            tokens = open_clip.get_tokenizer(self.model_name)(PROMPTS).to(device)
            texts = self.model.eval().encode_text(tokens, normalize=True)
            self.class_weights = self.model.logit_scale.exp() * texts.T

    def decode_request(self, request):
        return self.transform(Image.open(io.BytesIO(request["files"].file.read())))

    def batch(self, inputs):
        return torch.stack(inputs)

    def predict(self, images):
        images = images.to(self.class_weights.device)
        with torch.inference_mode():
            embeddings = self.model.encode_image(images if images.ndim == 4 else images[None], normalize=True)
            return (embeddings @ self.class_weights).softmax(dim=1)[:, 1].cpu()

    def unbatch(self, scores):
        return list(scores)

    def encode_response(self, score):
        return {"predictions": [{"score": score.item()}]}


if __name__ == "__main__":
    port, worker_count, batch_size = map(int, sys.argv[1:4])
    api = ZeroShotAPI(max(joblib.cpu_count() // worker_count, 1), batch_size, *sys.argv[5:])
    server = litserve.LitServer(
        api, accelerator=sys.argv[4], devices=1, workers_per_device=worker_count, timeout=False
    )
    server.run(
        host="127.0.0.1", port=port, num_api_servers=1, generate_client_file=False, log_level="warning"
    )
