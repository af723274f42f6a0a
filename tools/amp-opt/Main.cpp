#include "amp/Driver/Tools.h"

int main(int argc, char **argv) { return ampOptMain(argc, argv); }
