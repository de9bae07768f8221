from .classifier import ShardedKNNClassifier as ShardedKNNClassifier
from .index import ShardedKNNIndex as ShardedKNNIndex
