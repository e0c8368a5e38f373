"""The Keras model inside an estimator."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import keras

import plait
from keras_plait.dense_features import DenseFeatures
from plait import Tensor
from plait.estimator._heads import Head, as_columns
from plait.estimator._inputs import check_labelled

# What the names of a checkpoint's variables start with. The weights have TensorFlow's names.
WEIGHTS = "dnn/"
TRAINING = "training/"
GLOBAL_STEP = "global_step"


@dataclasses.dataclass(frozen=True)
class Design:
    columns: Sequence[Any]
    hidden_units: Sequence[int]
    head: Head
    weight_column: Any
    optimizer: Any
    activation: Any
    dropout: float | None
    sums_loss: bool
    batch_norm: bool

    def new_optimizer(self) -> Any:
        """One that was given as an instance is copied, since it can serve only one model."""
        given = self.optimizer
        optimizer = keras.optimizers.get(given() if callable(given) else given)
        if not isinstance(optimizer, keras.Optimizer):
            raise TypeError(f"optimizer must be a Keras optimizer or its name, not {given!r}.")
        config = optimizer.get_config()
        if isinstance(config.get("learning_rate"), dict):
            # A schedule or a function, which need not be serializable.
            config["learning_rate"] = optimizer._learning_rate
        return type(optimizer).from_config(config)


class Network(keras.Model):  # type: ignore[misc]
    """Built and compiled from the start, so that a checkpoint loads before any data is read."""

    def __init__(self, design: Design) -> None:
        super().__init__(name="dnn")
        self._design = design
        self._features = DenseFeatures(design.columns, name="input_layer")
        self._stack = self._hidden_layers()
        self._stack.append(keras.layers.Dense(design.head.width, name="logits", dtype="float32"))
        self._features.build(None)
        shape = (None, self._features._width)
        for layer in self._stack:
            layer.build(shape)
            shape = layer.compute_output_shape(shape)
        self.built = True
        self.global_step = self.add_weight((), "zeros", "int64", trainable=False, name=GLOBAL_STEP)
        means = dict.fromkeys(("average_loss", "loss"), keras.metrics.Mean)
        self._scores = {name: make() for name, make in (design.head.metrics | means).items()}
        self.compile(design.new_optimizer(), auto_scale_loss=False)

    def _hidden_layers(self) -> list[Any]:
        design, layers = self._design, []
        for i, units in enumerate(design.hidden_units):
            layers.append(keras.layers.Dense(units, design.activation, name=f"hiddenlayer_{i}"))
            if design.dropout:
                layers.append(keras.layers.Dropout(design.dropout, name=f"dropout_{i}"))
            if design.batch_norm:
                name = f"batchnorm_{i}"
                layers.append(keras.layers.BatchNormalization(momentum=0.999, name=name))
        return layers

    def named_weights(self) -> dict[str, Any]:
        tables = f"{WEIGHTS}input_from_feature_columns/input_layer"
        named = {
            f"{tables}/{column}/embedding_weights": table
            for column, table in self._features._tables.items()
        }
        for layer in self._stack:
            kind, _, i = layer.name.partition("_")
            scope = f"hiddenlayer_{i}/{layer.name}" if kind == "batchnorm" else layer.name
            named |= {f"{WEIGHTS}{scope}/{weight.name}": weight for weight in layer.weights}
        return named

    def named_training_state(self) -> dict[str, Any]:
        """Not the learning rate, which is the one that this estimator was given."""
        if not self.optimizer.built:
            self.optimizer.build(self.trainable_weights)
        state = [v for v in self.optimizer.variables if v.name != "learning_rate"]
        scope = TRAINING + type(self.optimizer).__name__
        return {f"{scope}/{i}": variable for i, variable in enumerate(state)}

    def named_seeds(self) -> dict[str, Any]:
        dropouts = (layer for layer in self._stack if isinstance(layer, keras.layers.Dropout))
        return {f"seeds/{layer.name}": layer.seed_generator.state for layer in dropouts}

    def __call__(self, features: Any, training: bool = False) -> Any:
        """Keras would cast every feature to the model's dtype, even one that is not used."""
        x = self._features(features)
        for layer in self._stack:
            x = layer(x, training=training) if layer._call_has_training_arg else layer(x)
        return x

    def _row_weights(self, features: Mapping[str, Any]) -> Tensor | None:
        column = self._design.weight_column
        if column is None:
            return None
        key = column if isinstance(column, str) else column.key
        if key not in features:
            raise ValueError(f"The weight_column {key!r} is not among {list(features)}.")
        values = features[key] if isinstance(column, str) else column._dense(features, "float32")
        widths = [1, self._design.head.width]
        return as_columns(f"The weight_column {key!r}", values, widths).astype("float32")

    def _forward_pass(self, data: Any, training: bool) -> tuple[Any, ...]:
        """The batch's loss, then the targets, logits, losses and weights that it comes from."""
        check_labelled(data)
        features, labels = data
        targets = self._design.head.targets(labels)
        logits = self(features, training)
        losses, weights = self._design.head.losses(targets, logits), self._row_weights(features)
        weighted = losses if weights is None else losses * weights
        loss = plait.sum(weighted) if self._design.sums_loss else plait.mean(weighted)
        return loss, targets, logits, losses, weights

    def train_step(self, data: Any) -> dict[str, Tensor]:
        with plait.GradientTape() as tape:
            loss = self._forward_pass(data, training=True)[0]
            scaled = self.optimizer.scale_loss(loss)
        self.optimizer.apply(tape.gradient(scaled, self.trainable_weights), self.trainable_weights)
        self.global_step.assign_add(1)
        return {"loss": loss}

    def test_step(self, data: Any) -> dict[str, Tensor]:
        loss, targets, logits, losses, weights = self._forward_pass(data, training=False)
        scores = self._design.head.scores(targets, logits) | {"average_loss": (losses,)}
        for name, values in scores.items():
            shape = values[0].shape
            weight = None if weights is None else plait.broadcast_to(weights, shape).flatten()
            self._scores[name].update_state(*(x.flatten() for x in values), sample_weight=weight)
        self._scores["loss"].update_state(loss)
        return {}

    def score_results(self) -> dict[str, Any] | None:
        """None if no batch was seen."""
        if not float(self._scores["loss"].count):
            return None
        results = {name: metric.result().numpy()[()] for name, metric in self._scores.items()}
        return self._design.head.finish_metrics(results)

    def predict_step(self, data: Any) -> dict[str, Tensor]:
        features = data[0] if isinstance(data, tuple | list) else data
        return self._design.head.predictions(self(features))
