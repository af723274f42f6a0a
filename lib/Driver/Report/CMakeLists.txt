# The page ships inside the library, with its style and scripts in place.
set(scripts text.js scopes.js layers.js layout.js drawing.js view.js overview.js details.js
  main.js)
list(TRANSFORM scripts PREPEND Page/)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS
  Page/index.html Page/style.css ${scripts})
set(SCRIPT "")
foreach(file IN LISTS scripts)
  file(READ ${file} text)
  string(APPEND SCRIPT "\n${text}")
endforeach()
file(READ Page/style.css STYLE)
file(READ Page/index.html page)
string(CONFIGURE "${page}" page @ONLY)
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/include/amp/Driver/ReportPage.inc
  CONTENT "R\"page(@page@)page\"" @ONLY)

target_sources(AmpDriver PRIVATE
  Census.cpp
  ConversionProgress.cpp
  Explain.cpp
  Outcome.cpp
  Page.cpp
  Proof.cpp
  Remedies.cpp
  Report.cpp
  Summary.cpp
  Wording.cpp)
