// The device's time, which passes only as work runs, and by set amounts.
#pragma once

#include <vector>

namespace amp::cudadouble {

inline constexpr double kKernelMilliseconds = 0.25;

double deviceMilliseconds();
void passTime(double milliseconds);

/// How long each of a library's candidates takes, in the order of their ranks:
/// AMP_DOUBLE_TIMES, or a single one of 1 ms.
std::vector<double> candidateTimes();

} // namespace amp::cudadouble
