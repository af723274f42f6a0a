amp_unit_test(AnalysisTests DimTest.cpp IntervalTest.cpp MinCutTest.cpp LINK AmpAnalysis)
