"""Fine-tunes DistilBERT to tell praise from complaint. It downloads 270 MB the first time."""

import plait.keras  # isort: skip  (Keras picks its backend when it is imported.)

import keras
import keras_hub

import plait

keras.utils.set_random_seed(0)
things = ["film", "meal", "hotel", "concert"]
verdicts = {"wonderful": 1, "a delight": 1, "superb": 1, "awful": 0, "a bore": 0, "dreadful": 0}
texts = [f"The {thing} was {verdict}." for thing in things for verdict in verdicts]
labels = [*verdicts.values()] * len(things)
dataset = plait.data.Dataset.from_tensor_slices((texts, labels)).shuffle(len(texts)).batch(8)

classifier = keras_hub.models.TextClassifier.from_preset(
    "hf://distilbert/distilbert-base-uncased", num_classes=2
)
classifier.preprocessor.sequence_length = 12
classifier.fit(dataset, epochs=4)

guesses = classifier.predict(["This book is excellent.", "What a terrible trip."]).argmax(-1)
print(guesses)
assert guesses.tolist() == [1, 0]
