// The weight that each resize filter gives a pixel at a distance `x`, which is not negative.
#pragma once

#include "cc/core/base/numbers.h"
#include "cc/core/call/options.h"

namespace tf_dynpool {

template <typename Real>
DYNPOOL_HD Real Triangle(Real x) {
  return Max(1 - x, 0);
}

// Keys' cubic convolution, whose slope at 1 is `a`.
template <typename Real>
DYNPOOL_HD Real KeysCubic(Real x, Real a) {
  // In factors, since the terms of a sum would cancel near its roots.
  const Real inner = (x - 1) * (((a + 2) * x - 1) * x - 1);
  const Real outer = a * (x - 1) * (x - 2) * (x - 2);
  return Select(x < 1, inner, Select(x < 2, outer, 0));
}

// Mitchell and Netravali's cubic with B = C = 1/3.
template <typename Real>
DYNPOOL_HD Real MitchellCubic(Real x) {
  const Real inner = (Real(7.0 / 6) * x - 2) * x * x + Real(8.0 / 9);
  // In factors, as above.
  const Real outer = (x - 2) * (x - 2) * (Real(4.0 / 9) - Real(7.0 / 18) * x);
  return Select(x < 1, inner, Select(x < 2, outer, 0));
}

template <typename Real>
DYNPOOL_HD Real Lanczos(Real x, Real radius) {
  const Real angle = Real(3.14159265358979323846) * x;
  const Real weight = radius * Sin(angle) * Sin(angle / radius) / (angle * angle);
  return Select(x <= Real(1e-3), Real(1), Select(x <= radius, weight, 0));
}

// Cut off at three standard deviations.
template <typename Real>
DYNPOOL_HD Real Gaussian(Real x, Real radius) {
  const Real sigma = radius / 3;
  return Select(x < radius, Exp((0 - x * x) / (2 * sigma * sigma)), 0);
}

DYNPOOL_HD inline double FilterRadius(Method method) {
  switch (method) {
    case Method::kBicubic:
    case Method::kMitchellCubic: return 2;
    case Method::kLanczos3: return 3;
    case Method::kLanczos5: return 5;
    case Method::kGaussian: return 1.5;
    case Method::kBilinear:
    case Method::kNearest:
    case Method::kArea: break;
  }
  return 1;
}

template <typename Real>
DYNPOOL_HD Real Filter(Method method, Real x) {
  switch (method) {
    case Method::kBicubic: return KeysCubic(x, Real(-0.5));
    case Method::kMitchellCubic: return MitchellCubic(x);
    case Method::kLanczos3:
    case Method::kLanczos5: return Lanczos(x, Real(FilterRadius(method)));
    case Method::kGaussian: return Gaussian(x, Real(FilterRadius(method)));
    // Nearest and area have no filter: sampling.h weighs their taps.
    case Method::kNearest:
    case Method::kArea:
    case Method::kBilinear: break;
  }
  return Triangle(x);
}

}  // namespace tf_dynpool
