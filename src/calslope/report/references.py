"""The works that the methods cite."""

_WORKS = {
    "austin": "Austin PC, Steyerberg EW. The Integrated Calibration Index (ICI) and related metrics for "
    "quantifying the calibration of logistic regression models. Stat Med 2019;38:4051–65. "
    "doi:10.1002/sim.8281",
    "calster": "Van Calster B, McLernon DJ, van Smeden M, Wynants L, Steyerberg EW. Calibration: the "
    "Achilles heel of predictive analytics. BMC Med 2019;17:230. doi:10.1186/s12916-019-1466-7",
    "collins": "Collins GS, Moons KGM, Dhiman P, et al. TRIPOD+AI statement: updated guidance for reporting "
    "clinical prediction models that use regression or machine learning methods. BMJ 2024;385:e078378. "
    "doi:10.1136/bmj-2023-078378",
    "geloven": "van Geloven N, Giardiello D, Bonneville EF, et al. Validation of prediction models in the "
    "presence of competing risks: a guide through modern methods. BMJ 2022;377:e069249. "
    "doi:10.1136/bmj-2021-069249",
    "harrell": "Harrell FE, Lee KL, Mark DB. Multivariable prognostic models: issues in developing models, "
    "evaluating assumptions and adequacy, and measuring and reducing errors. Stat Med 1996;15:361–87.",
    "noma": "Noma H, Shinozaki T, Iba K, Teramukai S, Furukawa TA. Confidence intervals of prediction "
    "accuracy measures for multivariable prediction models based on the bootstrap-based optimism correction "
    "methods. Stat Med 2021;40:5691–701. doi:10.1002/sim.9148",
    "inthout": "IntHout J, Ioannidis JPA, Borm GF. The Hartung-Knapp-Sidik-Jonkman method for random "
    "effects meta-analysis is straightforward and considerably outperforms the standard DerSimonian-Laird "
    "method. BMC Med Res Methodol 2014;14:25. doi:10.1186/1471-2288-14-25",
    "mclernon": "McLernon DJ, Giardiello D, Van Calster B, et al. Assessing performance and clinical "
    "usefulness in prediction models with survival outcomes: practical guidance for Cox proportional "
    "hazards models. Ann Intern Med 2023;176:105–14. doi:10.7326/M22-0844",
    "vickers": "Vickers AJ, Elkin EB. Decision curve analysis: a novel method for evaluating prediction "
    "models. Med Decis Making 2006;26:565–74.",
    "uno": "Uno H, Cai T, Pencina MJ, D’Agostino RB, Wei LJ. On the C-statistics for evaluating overall "
    "adequacy of risk prediction procedures with censored survival data. Stat Med 2011;30:1105–17. "
    "doi:10.1002/sim.4154",
    "wolbers": "Wolbers M, Blanche P, Koller MT, Witteman JCM, Gerds TA. Concordance for prognostic models "
    "with competing risks. Biostatistics 2014;15:526–39. doi:10.1093/biostatistics/kxt059",
}


class Bibliography:
    """The cited works, as `entries` in the order of their first citation."""

    def __init__(self) -> None:
        self.entries: list[str] = []

    def cite_work(self, key: str) -> str:
        """Return the citation mark of the work `key`, such as "[2]"."""
        if _WORKS[key] not in self.entries:
            self.entries.append(_WORKS[key])
        return f"[{self.entries.index(_WORKS[key]) + 1}]"
