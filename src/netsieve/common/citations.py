"""The methods-section description of a procedure, and references that several procedures cite."""

from typing import NamedTuple

GEDEON_1997 = (
    "Gedeon, T. D. (1997). Data mining of inputs: analysing magnitude and functional measures. International Journal of"
    " Neural Systems, 8(2), 209-218."
)
LI_2020 = (
    "Li, Q. (2020). Change of performance of neural network using feature selection. Australian National University."
)
LUO_2020 = (
    "Luo, X. (2020). An empirical study of applying LDA and GA feature selection on feed forward neural network and"
    " cascade network (Casper) for multi-classification task with small depression dataset. Australian National"
    " University."
)
TREADGOLD_1997 = (
    "Treadgold, N. K. and Gedeon, T. D. (1997). A cascade network algorithm employing progressive RPROP. Biological and"
    " Artificial Computation: From Neuroscience to Technology, 733-742."
)


class MethodDescription(NamedTuple):
    """Text for a methods section, and the references that it cites."""

    text: str
    references: tuple[str, ...] = ()  # full citations


BENJAMINI_1995 = (
    "Benjamini, Y. and Hochberg, Y. (1995). Controlling the false discovery rate: a practical and powerful approach to"
    " multiple testing. Journal of the Royal Statistical Society, Series B, 57(1), 289-300."
)
TUSHER_2001 = (
    "Tusher, V. G., Tibshirani, R. and Chu, G. (2001). Significance analysis of microarrays applied to the ionizing"
    " radiation response. Proceedings of the National Academy of Sciences, 98(9), 5116-5121."
)
BESAG_1991 = "Besag, J. and Clifford, P. (1991). Sequential Monte Carlo p-values. Biometrika, 78(2), 301-304."
NADEAU_2003 = "Nadeau, C. and Bengio, Y. (2003). Inference for the generalization error. Machine Learning, 52, 239-281."
NOGUEIRA_2018 = (
    "Nogueira, S., Sechidis, K. and Brown, G. (2018). On the stability of feature selection algorithms. Journal of"
    " Machine Learning Research, 18(174), 1-54."
)
KORN_1998 = (
    "Korn, E. L. and Graubard, B. I. (1998). Confidence intervals for proportions with small expected number of"
    " positive counts estimated from survey data. Survey Methodology, 24(2), 193-201."
)
CLOPPER_1934 = (
    "Clopper, C. J. and Pearson, E. S. (1934). The use of confidence or fiducial limits illustrated in the case of the"
    " binomial. Biometrika, 26(4), 404-413."
)
DELONG_1988 = (
    "DeLong, E. R., DeLong, D. M. and Clarke-Pearson, D. L. (1988). Comparing the areas under two or more correlated"
    " receiver operating characteristic curves: a nonparametric approach. Biometrics, 44(3), 837-845."
)
NEWCOMBE_2006 = (
    "Newcombe, R. G. (2006). Confidence intervals for an effect size measure based on the Mann-Whitney statistic. Part"
    " 2: asymptotic methods and evaluation. Statistics in Medicine, 25(4), 559-573."
)
FREEDMAN_1983 = (
    "Freedman, D. and Lane, D. (1983). A nonstochastic interpretation of reported significance levels. Journal of"
    " Business and Economic Statistics, 1(4), 292-298."
)
WILSON_1927 = (
    "Wilson, E. B. (1927). Probable inference, the law of succession, and statistical inference. Journal of the"
    " American Statistical Association, 22(158), 209-212."
)
HIGGINS_2009 = (
    "Higgins, J. P. T., Thompson, S. G. and Spiegelhalter, D. J. (2009). A re-evaluation of random-effects"
    " meta-analysis. Journal of the Royal Statistical Society, Series A, 172(1), 137-159."
)
