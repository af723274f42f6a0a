# The browser that test/Reports opens the HTML report in. Firefox's package leaves its
# libraries to the system, which on a server has none of them.
name: amp-opt-browser
channels:
  - conda-forge
dependencies:
  - firefox
  - geckodriver
  - gtk3
  - alsa-lib
  - dbus
  - xorg-libxtst
  - fonts-conda-forge
