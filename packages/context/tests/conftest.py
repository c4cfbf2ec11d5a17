import pytest

from stretto_context import LocalMemoryStore

TOPICS = [("dog", "puppy", "beagle"), ("car", "vehicle", "skoda"), ("food", "eat", "pasta")]


class TopicEmbedder:
    """Knows three topics, and logs what it is shown."""

    model_id = "topics"

    def __init__(self):
        self.seen = []

    def embed(self, texts):
        self.seen += texts
        return [[sum(word in text.lower() for word in topic) for topic in TOPICS] + [0.1] for text in texts]


@pytest.fixture
def embedder():
    return TopicEmbedder()


@pytest.fixture
def store(tmp_path):
    with LocalMemoryStore(tmp_path / "memory.db") as store:
        yield store
