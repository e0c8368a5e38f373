from keras_fixtures import quick_collections, seeded  # noqa: F401
