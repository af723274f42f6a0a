amp_unit_test(AnalysisTests DimTest.cpp LINK AmpAnalysis)
