"""Fits a calibration to labelled captions, and says how well risks foretell the false ones."""

from collections.abc import Sequence

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold

from pragcli.risk.estimator import Calibration
from pragcli.run.directory import Facts

FOLDS = 5


def fit_calibration(log_odds: np.ndarray, is_false: np.ndarray) -> Calibration:
    """Return the logistic curve that fits best. A weak penalty keeps it sane on few captions."""
    fitted = LogisticRegression().fit(log_odds[:, None], is_false)
    return Calibration(slope=fitted.coef_[0, 0], intercept=fitted.intercept_[0])


def held_out_risks(log_odds: np.ndarray, is_false: np.ndarray) -> np.ndarray:
    """Return each caption's risk under a calibration that was fitted without it."""
    risks = np.zeros(len(log_odds))
    for fit, held in StratifiedKFold(FOLDS, shuffle=True, random_state=0).split(log_odds, is_false):
        risks[held] = fit_calibration(log_odds[fit], is_false[fit]).chance(log_odds[held])
    return risks


def quality(risks: Sequence[float] | np.ndarray, labels: Sequence[bool] | np.ndarray) -> Facts:
    """Return how well risks rank the false captions, and how near their rates they are."""
    order = np.argsort(risks, kind="stable")
    ranked, is_false = np.asarray(risks)[order], np.asarray(labels)[order]
    area, false, true = roc_auc_score(is_false, ranked), is_false.sum(), (~is_false).sum()
    # The standard error of Hanley and McNeil (1982).
    spreads = (false - 1) * area / (2 - area) + (true - 1) * 2 * area**2 / (1 + area)
    variance = (area * (1 - area) + spreads - (false + true - 2) * area**2) / (false * true)
    thirds = zip(np.array_split(ranked, 3), np.array_split(is_false, 3), strict=True)
    return {
        "n": len(ranked),
        "false": int(false),
        "auc": round(float(area), 3),
        "auc_sem": round(float(np.sqrt(max(variance, 0))), 3),
        "in_riskiest_quarter": round(100 * float(is_false[-(len(ranked) // 4) :].sum() / false), 1),
        "thirds": [
            {
                "predicted": round(100 * float(said.mean()), 1),
                "false": round(100 * float(found.mean()), 1),
            }
            for said, found in thirds
        ],
    }
