// Copies cos and sin between Angles and a caller's table.
//
// Each layout below loads and stores one vector of pairs. `cos` and `sin` point at the first pair.
#if defined(SIMDROPE_KERNELS_TABLE_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef SIMDROPE_KERNELS_TABLE_INL_H_
#undef SIMDROPE_KERNELS_TABLE_INL_H_
#else
#define SIMDROPE_KERNELS_TABLE_INL_H_
#endif

#include "common/simd/elements-inl.h"
#include "kernels/kernel_arguments.h"
#include "kernels/strided.h"

HWY_BEFORE_NAMESPACE();
namespace simdrope::HWY_NAMESPACE {

struct Contiguous {
  template <class T, class Access>
  HWY_INLINE void Load(const T* cos, const T* sin, Access access, VF& c, VF& s) const {
    c = LoadFloats(cos, access);
    s = LoadFloats(sin, access);
  }
  template <class T, class Access>
  HWY_INLINE void Store(VF c, VF s, T* cos, T* sin, Access access) const {
    StoreTwo(c, cos, access, s, sin, access);
  }
};

// Each sin follows its cos.
struct Complex {
  template <class T, class Access>
  HWY_INLINE void Load(const T* cos, const T* /*sin*/, Access access, VF& c, VF& s) const {
    LoadEvenOdd(cos, access.MakeDoubleWidth(), c, s);
  }
  template <class T, class Access>
  HWY_INLINE void Store(VF c, VF s, T* cos, T* /*sin*/, Access access) const {
    StoreEvenOdd(c, s, cos, access.MakeDoubleWidth());
  }
};

// Each value is followed by its repeat.
struct Duplicated {
  template <class T, class Access>
  HWY_INLINE void Load(const T* cos, const T* sin, Access access, VF& c, VF& s) const {
    VF repeats;
    LoadEvenOdd(cos, access.MakeDoubleWidth(), c, repeats);
    LoadEvenOdd(sin, access.MakeDoubleWidth(), s, repeats);
  }
  template <class T, class Access>
  HWY_INLINE void Store(VF c, VF s, T* cos, T* sin, Access access) const {
    StoreEvenOdd(c, c, cos, access.MakeDoubleWidth());
    StoreEvenOdd(s, s, sin, access.MakeDoubleWidth());
  }
};

// Any other stride. The gaps may hold the caller's other data, so elements are copied one at a
// time.
struct Strided {
  ptrdiff_t stride;

  template <class T>
  static HWY_INLINE void Copy(const T* src, ptrdiff_t src_stride, T* dst, ptrdiff_t dst_stride,
                              size_t count) {
    constexpr ptrdiff_t kBytes = sizeof(T);
    CopyStrided<hwy::MakeUnsigned<T>>(reinterpret_cast<const char*>(src), src_stride * kBytes,
                                      reinterpret_cast<char*>(dst), dst_stride * kBytes, count);
  }
  template <class T, class Access>
  HWY_INLINE void Load(const T* cos, const T* sin, Access access, VF& c, VF& s) const {
    T lanes[2][HWY_LANES(float)];
    Copy(cos, stride, lanes[0], 1, access.CountLanes(CountFloatLanes()));
    Copy(sin, stride, lanes[1], 1, access.CountLanes(CountFloatLanes()));
    Contiguous().Load(lanes[0], lanes[1], access, c, s);
  }
  template <class T, class Access>
  HWY_INLINE void Store(VF c, VF s, T* cos, T* sin, Access access) const {
    T lanes[2][HWY_LANES(float)];
    Contiguous().Store(c, s, lanes[0], lanes[1], FullVector());
    Copy(lanes[0], 1, cos, stride, access.CountLanes(CountFloatLanes()));
    Copy(lanes[1], 1, sin, stride, access.CountLanes(CountFloatLanes()));
  }
};

// One token's row of the table, and of the angles.
template <class T, class Layout>
struct TableRow {
  Layout layout;
  T* cos;
  T* sin;
  ptrdiff_t element_stride;
  float* angles_cos;
  float* angles_sin;
};

struct TableReader {
  float sin_sign;
  const int32_t* selectors;  // from Angles::first_pair
  int32_t axis_selector;

  template <class Row, class Access>
  HWY_INLINE void CopyVector(const Row& row, size_t pair, ptrdiff_t element, Access access) const {
    const DF df;
    VF c;
    VF s;
    row.layout.Load(row.cos + element, row.sin + element, access, c, s);
    c = CanonicalizeNaN(c);
    s = CanonicalizeNaN(hn::Mul(s, hn::Set(df, sin_sign)));
    if (selectors != nullptr) {
      const auto is_on_axis = hn::RebindMask(
          df, hn::Eq(hn::LoadU(DI(), selectors + pair), hn::Set(DI(), axis_selector)));
      c = hn::IfThenElse(is_on_axis, c, hn::LoadU(df, row.angles_cos + pair));
      s = hn::IfThenElse(is_on_axis, s, hn::LoadU(df, row.angles_sin + pair));
    }
    hn::StoreU(c, df, row.angles_cos + pair);
    hn::StoreU(s, df, row.angles_sin + pair);
  }
};

struct TableWriter {
  ptrdiff_t repeat_offset;

  template <class Row, class Access>
  HWY_INLINE void CopyVector(const Row& row, size_t pair, ptrdiff_t element, Access access) const {
    const VF c = hn::LoadU(DF(), row.angles_cos + pair);
    const VF s = hn::LoadU(DF(), row.angles_sin + pair);
    row.layout.Store(c, s, row.cos + element, row.sin + element, access);
    if (repeat_offset == 0 || hwy::IsSame<decltype(row.layout), Duplicated>()) return;
    const ptrdiff_t repeat = element + repeat_offset;
    row.layout.Store(c, s, row.cos + repeat, row.sin + repeat, access);
  }
};

template <class Row, class Copier>
struct CopyTableChunk {
  Row row;
  Copier copier;

  template <class Access>
  HWY_INLINE void operator()(size_t pair, Access access) const {
    copier.CopyVector(row, pair, static_cast<ptrdiff_t>(pair) * row.element_stride, access);
  }
};

template <class T, class Layout, class Copier>
HWY_NOINLINE void CopyTableRows(TableColumns table, const ptrdiff_t* row_offsets, Angles angles,
                                Layout layout, Copier copier) {
  using Row = TableRow<T, Layout>;
  const ptrdiff_t column = static_cast<ptrdiff_t>(angles.first_pair) * table.element_stride;
  for (size_t token = 0; token < angles.token_count; ++token) {
    const Row row = {layout,
                     static_cast<T*>(table.cos) + row_offsets[token] + column,
                     static_cast<T*>(table.sin) + row_offsets[token] + column,
                     table.element_stride,
                     angles.cos + token * angles.stride,
                     angles.sin + token * angles.stride};
    ForEachOverlappingChunk(angles.pair_count, CountFloatLanes(),
                            CopyTableChunk<Row, Copier>{row, copier});
  }
}

template <class T, class Copier>
HWY_INLINE void CopyTable(const TableColumns& table, const ptrdiff_t* row_offsets,
                          const Angles& angles, Copier copier) {
  if (table.element_stride == 1) {
    CopyTableRows<T>(table, row_offsets, angles, Contiguous(), copier);
  } else if (table.element_stride == 2 && table.sin == static_cast<T*>(table.cos) + 1) {
    CopyTableRows<T>(table, row_offsets, angles, Complex(), copier);
  } else if (table.element_stride == 2 && table.repeat_offset == 1) {
    CopyTableRows<T>(table, row_offsets, angles, Duplicated(), copier);
  } else {
    CopyTableRows<T>(table, row_offsets, angles, Strided{table.element_stride}, copier);
  }
}

template <class T>
void ReadTable(const TableColumns& table, const ptrdiff_t* row_offsets,
               const TableReadParams& params, const Angles& angles) {
  const int32_t* selectors =
      params.selectors != nullptr ? params.selectors + angles.first_pair : nullptr;
  CopyTable<T>(table, row_offsets, angles,
               TableReader{params.sin_sign, selectors, MakeAxisSelector(params.axis)});
}

template <class T>
void WriteTable(const Angles& angles, const TableColumns& table, const ptrdiff_t* row_offsets) {
  CopyTable<T>(table, row_offsets, angles, TableWriter{table.repeat_offset});
}

}  // namespace simdrope::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
