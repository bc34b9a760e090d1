# Every work that the report or the manual cites, under the label by which a text cites it.
# Check an entry against a published source before you add it, and then run `make docs`.
Angelopoulos et al. 2024:
  authors: Angelopoulos, A. N.; Bates, S.; Fisch, A.; Lei, L.; Schuster, T.
  title: Conformal risk control
  venue: International Conference on Learning Representations
  year: 2024
  is_conference: true
Austin and Steyerberg 2014:
  authors: Austin, P. C.; Steyerberg, E. W.
  title: Graphical assessment of internal and external calibration of logistic regression models by using loess
    smoothers
  venue: Statistics in Medicine
  year: 2014
  volume: '33'
  pages: 517-535
  doi: 10.1002/sim.5941
Bell and McCaffrey 2002:
  authors: Bell, R. M.; McCaffrey, D. F.
  title: Bias reduction in standard errors for linear regression with multi-stage samples
  venue: Survey Methodology
  year: 2002
  volume: '28'
  pages: 169-181
Bland and Altman 2007:
  authors: Bland, J. M.; Altman, D. G.
  title: Agreement between methods of measurement with multiple observations per individual
  venue: Journal of Biopharmaceutical Statistics
  year: 2007
  volume: '17'
  pages: 571-582
  doi: 10.1080/10543400701329422
Bosma et al. 2023:
  authors: Bosma, J. S.; Saha, A.; Hosseinzadeh, M.; Slootweg, I.; de Rooij, M.; Huisman, H.
  title: Semi-supervised learning with report-guided pseudo labels for deep learning-based prostate cancer detection
    using biparametric MRI
  venue: 'Radiology: Artificial Intelligence'
  year: 2023
  doi: 10.1148/ryai.230031
Chakraborty and Berbaum 2004:
  authors: Chakraborty, D. P.; Berbaum, K. S.
  title: 'Observer studies involving detection and localization: modeling, analysis, and validation'
  venue: Medical Physics
  year: 2004
  volume: '31'
  pages: 2313-2330
  doi: 10.1118/1.1769352
CLAIM 2024:
  authors: Tejani, A. S.; others
  title: 'Checklist for Artificial Intelligence in Medical Imaging (CLAIM): 2024 update'
  venue: 'Radiology: Artificial Intelligence'
  year: 2024
  volume: '6'
  pages: e240300
  doi: 10.1148/ryai.240300
Cleveland 1979:
  authors: Cleveland, W. S.
  title: Robust locally weighted regression and smoothing scatterplots
  venue: Journal of the American Statistical Association
  year: 1979
  volume: '74'
  pages: 829-836
Clopper and Pearson 1934:
  authors: Clopper, C. J.; Pearson, E. S.
  title: The use of confidence or fiducial limits illustrated in the case of the binomial
  venue: Biometrika
  year: 1934
  volume: '26'
  pages: 404-413
CONSORT-AI:
  authors: Liu, X.; Cruz Rivera, S.; Moher, D.; others
  title: 'Reporting guidelines for clinical trial reports for interventions involving artificial intelligence: the
    CONSORT-AI extension'
  venue: Nature Medicine
  year: 2020
  volume: '26'
  pages: 1364-1374
  doi: 10.1038/s41591-020-1034-x
Cox 1958:
  authors: Cox, D. R.
  title: Two further applications of a model for binary regression
  venue: Biometrika
  year: 1958
  volume: '45'
  pages: 562-565
  doi: 10.1093/biomet/45.3-4.562
Debray et al. 2017:
  authors: Debray, T. P. A.; Damen, J. A. A. G.; Snell, K. I. E.; Ensor, J.; Hooft, L.; Reitsma, J. B.; others
  title: A guide to systematic review and meta-analysis of prediction model performance
  venue: BMJ
  year: 2017
  volume: '356'
  pages: i6460
DECIDE-AI:
  authors: Vasey, B.; others
  title: 'Reporting guideline for the early-stage clinical evaluation of decision support systems driven by artificial
    intelligence: DECIDE-AI'
  venue: Nature Medicine
  year: 2022
  volume: '28'
  pages: 924-933
  doi: 10.1038/s41591-022-01772-9
DeLong et al. 1988:
  authors: DeLong, E. R.; DeLong, D. M.; Clarke-Pearson, D. L.
  title: 'Comparing the areas under two or more correlated receiver operating characteristic curves: a nonparametric
    approach'
  venue: Biometrics
  year: 1988
  volume: '44'
  pages: 837-845
  doi: 10.2307/2531595
Field and Welsh 2007:
  authors: Field, C. A.; Welsh, A. H.
  title: Bootstrapping clustered data
  venue: Journal of the Royal Statistical Society, Series B
  year: 2007
  volume: '69'
  pages: 369-390
  doi: 10.1111/j.1467-9868.2007.00593.x
Fleiss 1971:
  authors: Fleiss, J. L.
  title: Measuring nominal scale agreement among many raters
  venue: Psychological Bulletin
  year: 1971
  volume: '76'
  pages: 378-382
  doi: 10.1037/h0031619
Gandy and Kvaloy 2013:
  authors: Gandy, A.; Kvaloy, J. T.
  title: Guaranteed conditional performance of control charts via bootstrap methods
  venue: Scandinavian Journal of Statistics
  year: 2013
  volume: '40'
  pages: 647-668
  doi: 10.1002/sjos.12006
Graf et al. 1999:
  authors: Graf, E.; Schmoor, C.; Sauerbrei, W.; Schumacher, M.
  title: Assessment and comparison of prognostic classification schemes for survival data
  venue: Statistics in Medicine
  year: 1999
  volume: '18'
  pages: 2529-2545
Hand and Till 2001:
  authors: Hand, D. J.; Till, R. J.
  title: A simple generalisation of the area under the ROC curve for multiple class classification problems
  venue: Machine Learning
  year: 2001
  volume: '45'
  pages: 171-186
Hanley and Lippman-Hand 1983:
  authors: Hanley, J. A.; Lippman-Hand, A.
  title: If nothing goes wrong, is everything all right? Interpreting zero numerators
  venue: JAMA
  year: 1983
  volume: '249'
  pages: 1743-1745
  doi: 10.1001/jama.1983.03330370053031
Hanley and McNeil 1982:
  authors: Hanley, J. A.; McNeil, B. J.
  title: The meaning and use of the area under a receiver operating characteristic (ROC) curve
  venue: Radiology
  year: 1982
  volume: '143'
  pages: 29-36
  doi: 10.1148/radiology.143.1.7063747
Harrell et al. 1982:
  authors: Harrell, F. E.; Califf, R. M.; Pryor, D. B.; Lee, K. L.; Rosati, R. A.
  title: Evaluating the yield of medical tests
  venue: Journal of the American Medical Association
  year: 1982
  volume: '247'
  pages: 2543-2546
Hendrycks and Gimpel 2017:
  authors: Hendrycks, D.; Gimpel, K.
  title: A baseline for detecting misclassified and out-of-distribution examples in neural networks
  venue: International Conference on Learning Representations
  year: 2017
  is_conference: true
Hillis 2007:
  authors: Hillis, S. L.
  title: A comparison of denominator degrees of freedom methods for multiple observer ROC analysis
  venue: Statistics in Medicine
  year: 2007
  volume: '26'
  pages: 596-619
  doi: 10.1002/sim.2532
Hillis et al. 2011:
  authors: Hillis, S. L.; Obuchowski, N. A.; Berbaum, K. S.
  title: 'Power estimation for multireader ROC methods: an updated and unified approach'
  venue: Academic Radiology
  year: 2011
  volume: '18'
  pages: 129-142
  doi: 10.1016/j.acra.2010.09.007
Holm 1979:
  authors: Holm, S.
  title: A simple sequentially rejective multiple test procedure
  venue: Scandinavian Journal of Statistics
  year: 1979
  volume: '6'
  pages: 65-70
Johnson 1978:
  authors: Johnson, N. J.
  title: Modified t tests and confidence intervals for asymmetrical populations
  venue: Journal of the American Statistical Association
  year: 1978
  volume: '73'
  pages: 536-544
  doi: 10.2307/2286597
Kaplan and Meier 1958:
  authors: Kaplan, E. L.; Meier, P.
  title: Nonparametric estimation from incomplete observations
  venue: Journal of the American Statistical Association
  year: 1958
  volume: '53'
  pages: 457-481
  doi: 10.1080/01621459.1958.10501452
Knapp and Hartung 2003:
  authors: Knapp, G.; Hartung, J.
  title: Improved tests for a random effects meta-regression with a single covariate
  venue: Statistics in Medicine
  year: 2003
  volume: '22'
  pages: 2693-2710
Korn and Graubard 1998:
  authors: Korn, E. L.; Graubard, B. I.
  title: Confidence intervals for proportions with small expected number of positive counts estimated from survey
    data
  venue: Survey Methodology
  year: 1998
  volume: '24'
  pages: 193-201
Lei et al. 2018:
  authors: Lei, J.; G'Sell, M.; Rinaldo, A.; Tibshirani, R. J.; Wasserman, L.
  title: Distribution-free predictive inference for regression
  venue: Journal of the American Statistical Association
  year: 2018
  volume: '113'
  pages: 1094-1111
  doi: 10.1080/01621459.2017.1307116
Lin 1989:
  authors: Lin, L. I.-K.
  title: A concordance correlation coefficient to evaluate reproducibility
  venue: Biometrics
  year: 1989
  volume: '45'
  pages: 255-268
  doi: 10.2307/2532051
Liu et al. 2020:
  authors: Liu, W.; Wang, X.; Owens, J.; Li, Y.
  title: Energy-based out-of-distribution detection
  venue: Advances in Neural Information Processing Systems
  year: 2020
  is_conference: true
  volume: '33'
  pages: 21464-21475
McLernon et al. 2023:
  authors: McLernon, D. J.; Giardiello, D.; Van Calster, B.; Wynants, L.; van Geloven, N.; van Smeden, M.; Therneau, T.;
    Steyerberg, E. W.
  title: 'Assessing performance and clinical usefulness in prediction models with survival outcomes: practical guidance
    for Cox proportional hazards models'
  venue: Annals of Internal Medicine
  year: 2023
  volume: '176'
  pages: 105-114
  doi: 10.7326/M22-0844
Nikolov et al. 2021:
  authors: Nikolov, S.; Blackwell, S.; Zverovitch, A.; others
  title: 'Clinically applicable segmentation of head and neck anatomy for radiotherapy: deep learning algorithm
    development and validation study'
  venue: Journal of Medical Internet Research
  year: 2021
  volume: '23'
  pages: e26151
  doi: 10.2196/26151
Obuchowski 1997:
  authors: Obuchowski, N. A.
  title: Nonparametric analysis of clustered ROC curve data
  venue: Biometrics
  year: 1997
  volume: '53'
  pages: 567-578
  doi: 10.2307/2533958
Obuchowski 2005:
  authors: Obuchowski, N. A.
  title: Estimating and comparing diagnostic tests' accuracy when the gold standard is not binary
  venue: Academic Radiology
  year: 2005
  volume: '12'
  pages: 1198-1204
Obuchowski and Rockette 1995:
  authors: Obuchowski, N. A.; Rockette, H. E.
  title: 'Hypothesis testing of diagnostic accuracy for multiple readers and multiple tests: an ANOVA approach with
    dependent observations'
  venue: Communications in Statistics - Simulation and Computation
  year: 1995
  volume: '24'
  pages: 285-308
  doi: 10.1080/03610919508813243
Page 1954:
  authors: Page, E. S.
  title: Continuous inspection schemes
  venue: Biometrika
  year: 1954
  volume: '41'
  pages: 100-115
  doi: 10.1093/biomet/41.1-2.100
PROBAST+AI:
  authors: Moons, K. G. M.; Damen, J. A. A.; Kaul, T.; others
  title: 'PROBAST+AI: an updated quality, risk of bias, and applicability assessment tool for prediction models
    using regression or artificial intelligence methods'
  venue: BMJ
  year: 2025
  volume: '388'
  pages: e082505
  doi: 10.1136/bmj-2024-082505
Saporta et al. 2022:
  authors: Saporta, A.; Gui, X.; Agrawal, A.; others
  title: Benchmarking saliency methods for chest X-ray interpretation
  venue: Nature Machine Intelligence
  year: 2022
  volume: '4'
  pages: 867-878
  doi: 10.1038/s42256-022-00536-x
Saha et al. 2024:
  authors: Saha, A.; Bosma, J. S.; Twilt, J. J.; others
  title: 'Artificial intelligence and radiologists in prostate cancer detection on MRI (PI-CAI): an international,
    paired, non-inferiority, confirmatory study'
  venue: The Lancet Oncology
  year: 2024
  volume: '25'
  pages: 879-887
  doi: 10.1016/S1470-2045(24)00220-1
Satterthwaite 1946:
  authors: Satterthwaite, F. E.
  title: An approximate distribution of estimates of variance components
  venue: Biometrics Bulletin
  year: 1946
  volume: '2'
  pages: 110-114
  doi: 10.2307/3002019
Setio et al. 2017:
  authors: Setio, A. A. A.; Traverso, A.; de Bel, T.; others
  title: 'Validation, comparison, and combination of algorithms for automatic detection of pulmonary nodules in
    computed tomography images: the LUNA16 challenge'
  venue: Medical Image Analysis
  year: 2017
  volume: '42'
  pages: 1-13
  doi: 10.1016/j.media.2017.06.015
Shrout and Fleiss 1979:
  authors: Shrout, P. E.; Fleiss, J. L.
  title: 'Intraclass correlations: uses in assessing rater reliability'
  venue: Psychological Bulletin
  year: 1979
  volume: '86'
  pages: 420-428
  doi: 10.1037/0033-2909.86.2.420
Sofiiuk et al. 2022:
  authors: Sofiiuk, K.; Petrov, I. A.; Konushin, A.
  title: Reviving iterative training with mask guidance for interactive segmentation
  venue: IEEE International Conference on Image Processing
  year: 2022
  is_conference: true
  pages: 3141-3145
SPIRIT-AI:
  authors: Cruz Rivera, S.; Liu, X.; Chan, A.-W.; others
  title: 'Guidelines for clinical trial protocols for interventions involving artificial intelligence: the SPIRIT-AI
    extension'
  venue: Nature Medicine
  year: 2020
  volume: '26'
  pages: 1351-1363
  doi: 10.1038/s41591-020-1037-7
STARD-AI:
  authors: Sounderajah, V.; others
  title: The STARD-AI reporting guideline for diagnostic accuracy studies using artificial intelligence
  venue: Nature Medicine
  year: 2025
  doi: 10.1038/s41591-025-03953-8
Steiner et al. 2000:
  authors: Steiner, S. H.; Cook, R. J.; Farewell, V. T.; Treasure, T.
  title: Monitoring surgical performance using risk-adjusted cumulative sum charts
  venue: Biostatistics
  year: 2000
  volume: '1'
  pages: 441-452
TRIPOD+AI:
  authors: Collins, G. S.; Moons, K. G. M.; Dhiman, P.; others
  title: 'TRIPOD+AI statement: updated guidance for reporting clinical prediction models that use regression or
    machine learning methods'
  venue: BMJ
  year: 2024
  volume: '385'
  pages: e078378
  doi: 10.1136/bmj-2023-078378
Turck et al. 2010:
  authors: Turck, N.; Vutskits, L.; Sanchez-Pena, P.; others
  title: A multiparameter panel method for outcome prediction following aneurysmal subarachnoid hemorrhage
  venue: Intensive Care Medicine
  year: 2010
  volume: '36'
  pages: 107-115
Uno et al. 2007:
  authors: Uno, H.; Cai, T.; Tian, L.; Wei, L. J.
  title: Evaluating prediction rules for t-year survivors with censored regression models
  venue: Journal of the American Statistical Association
  year: 2007
  volume: '102'
  pages: 527-537
  doi: 10.1198/016214507000000149
Uno et al. 2011:
  authors: Uno, H.; Cai, T.; Pencina, M. J.; D'Agostino, R. B.; Wei, L. J.
  title: On the C-statistics for evaluating overall adequacy of risk prediction procedures with censored survival data
  venue: Statistics in Medicine
  year: 2011
  volume: '30'
  pages: 1105-1117
  doi: 10.1002/sim.4154
Van Calster et al. 2016:
  authors: Van Calster, B.; Nieboer, D.; Vergouwe, Y.; De Cock, B.; Pencina, M. J.; Steyerberg, E. W.
  title: 'A calibration hierarchy for risk models was defined: from utopia to empirical data'
  venue: Journal of Clinical Epidemiology
  year: 2016
  volume: '74'
  pages: 167-176
  doi: 10.1016/j.jclinepi.2015.12.005
Vickers and Elkin 2006:
  authors: Vickers, A. J.; Elkin, E. B.
  title: 'Decision curve analysis: a novel method for evaluating prediction models'
  venue: Medical Decision Making
  year: 2006
  volume: '26'
  pages: 565-574
  doi: 10.1177/0272989X06295361
Vovk 2012:
  authors: Vovk, V.
  title: Conditional validity of inductive conformal predictors
  venue: Asian Conference on Machine Learning
  year: 2012
  is_conference: true
  volume: '25'
  pages: 475-490
Wang et al. 2004:
  authors: Wang, Z.; Bovik, A. C.; Sheikh, H. R.; Simoncelli, E. P.
  title: 'Image quality assessment: from error visibility to structural similarity'
  venue: IEEE Transactions on Image Processing
  year: 2004
  volume: '13'
  pages: 600-612
  doi: 10.1109/TIP.2003.819861
Wang et al. 2017:
  authors: Wang, X.; Peng, Y.; Lu, L.; Lu, Z.; Bagheri, M.; Summers, R. M.
  title: 'ChestX-ray8: hospital-scale chest X-ray database and benchmarks on weakly-supervised classification and
    localization of common thorax diseases'
  venue: IEEE Conference on Computer Vision and Pattern Recognition
  year: 2017
  is_conference: true
  pages: 2097-2106
  doi: 10.1109/CVPR.2017.369
Wilson 1927:
  authors: Wilson, E. B.
  title: Probable inference, the law of succession, and statistical inference
  venue: Journal of the American Statistical Association
  year: 1927
  volume: '22'
  pages: 209-212
Yang et al. 2023:
  authors: Yang, J.; Shi, R.; Wei, D.; Liu, Z.; Zhao, L.; Ke, B.; Pfister, H.; Ni, B.
  title: 'MedMNIST v2: a large-scale lightweight benchmark for 2D and 3D biomedical image classification'
  venue: Scientific Data
  year: 2023
  volume: '10'
  pages: '41'
