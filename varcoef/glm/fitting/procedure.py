"""The whole way from training rows to a fit: smoothing, time, and the growth of bases."""

from varcoef.glm.fitting.fit import Fit, fit_once
from varcoef.glm.fitting.gate import look_for_time
from varcoef.glm.fitting.growth import with_hidden_signal, with_larger_bases
from varcoef.glm.fitting.in_time_fit import fit_in_time, settled_in_time, with_shared_shocks
from varcoef.glm.fitting.options import Options
from varcoef.glm.fitting.soundness import check_powers
from varcoef.glm.fitting.training import Training


def fit_model(training: Training, options: Options) -> Fit:
    automatic = options.penalty == "auto"
    independent, timed = fit_once(training, training.layout(automatic), options), None
    check_powers(independent)
    if training.clock is not None:
        timed = fit_in_time(independent)
    elif options.looks_for_time:
        independent, timed = look_for_time(independent)
    while True:
        fit = independent if timed is None else settled_in_time(independent, timed)
        if not automatic:
            break
        if (training := with_larger_bases(fit)) is not fit.training:
            independent = fit_once(training, training.layout(automatic), options, before=fit)
            timed = timed and fit_in_time(independent, before=timed)
        elif (finer := with_hidden_signal(fit)) is not None:
            independent = finer
        else:
            break
    return with_shared_shocks(fit)
