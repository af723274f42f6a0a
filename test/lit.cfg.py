# ruff: noqa: F821 - lit provides `config`.
import os

import lit.formats

config.name = "amp-opt"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir"]
config.test_source_root = os.path.dirname(__file__)
config.test_exec_root = os.path.join(os.environ["AMP_BUILD_DIR"], "test", "lit")
# Quoted, so that the checkout's path may hold spaces.
config.substitutions += [("%s", '"%s"'), ("%t", '"%t"')]
plugin = os.path.join(os.environ["AMP_BUILD_DIR"], "lib", "AmpPlugin.so")
config.substitutions.insert(0, ("%plugin", f'"{plugin}"'))
