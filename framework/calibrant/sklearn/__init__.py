"""calibrant for scikit-learn: chains as estimators, and splitters as `cv=`."""

from calibrant.sklearn.estimators import Classifier, Regressor, Transformer
from calibrant.sklearn.splitters import CV, train_test_split

__all__ = ["CV", "Classifier", "Regressor", "Transformer", "train_test_split"]
