"""Trains a small model to predict the token that follows a text. It is slower than it needs to be."""

import torch
from torch import nn

VOCABULARY, WIDTH = 16000, 128


class Model(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.Embedding(VOCABULARY, WIDTH)
        self.block = nn.TransformerEncoderLayer(WIDTH, 4, 4 * WIDTH, dropout=0, batch_first=True)
        self.head = nn.Linear(WIDTH, VOCABULARY)

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        hidden = self.block(self.embed(tokens))
        return self.head(hidden)[:, -1]


torch.manual_seed(0)
model = Model()
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
for _ in range(8):
    text = torch.randint(VOCABULARY, (16, 65))
    loss = nn.functional.cross_entropy(model(text[:, :-1]), text[:, -1])
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
print(f"loss {loss.item():.4f}")
