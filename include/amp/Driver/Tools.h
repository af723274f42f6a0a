// The tools' entry points, which libamp.so exports. Each is a program's main.
#pragma once

extern "C" {
int ampOptMain(int argc, char **argv);
int ampRunMain(int argc, char **argv);
}
