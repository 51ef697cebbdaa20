#include "tests/gen/cute/layouts.h"

#include <bit>

// CuTe finds a descriptor's start by this intrinsic. No pointer here is ever read, so each is its own
// address.
#define CUTE_CVTA_GENERIC_TO_SHARED_ACTIVATED 1
#define __cvta_generic_to_shared reinterpret_cast<std::uintptr_t>  // NOLINT(bugprone-reserved-identifier)

#include <cute/tensor.hpp>
// These need the header above.
#include <cute/atom/copy_atom.hpp>
#include <cute/atom/mma_atom.hpp>

namespace kprof::gen::cute_says {
namespace {

using namespace cute;

/// With a `unit` of 16, it turns a layout of bits into one of halfwords.
template <typename Layout>
Fragments listed(Layout layout, int unit = 1) {
  Fragments threads(size<0>(layout));
  for (int thread = 0; thread < size<0>(layout); ++thread) {
    for (int value = 0; value < size<1>(layout); value += unit)
      threads[thread].push_back(layout(thread, value) / unit);
  }
  return threads;
}

template <typename Instruction, typename Traits = MMA_Traits<Instruction>>
Mma mma_of() {
  return {listed(typename Traits::ALayout()), listed(typename Traits::BLayout()),
          listed(typename Traits::CLayout())};
}

template <typename Instruction, typename Traits = Copy_Traits<Instruction>>
MatrixCopy load_of() {
  return {listed(typename Traits::SrcLayout(), 16), listed(typename Traits::DstLayout(), 16)};
}

/// Each 64 rows have all of their depth before the next begin.
template <typename Element, GMMA::Major Major>
auto tile_at(std::uintptr_t address) {
  using Atom = std::conditional_t<Major == GMMA::Major::K, GMMA::Layout_K_SW128_Atom<Element>,
                                  GMMA::Layout_MN_SW128_Atom<Element>>;
  using Extents = cute::Shape<Int<tile_rows>, Int<128 / sizeof(Element)>>;
  return make_tensor(make_smem_ptr(std::bit_cast<Element*>(address)),
                     tile_to_shape(Atom(), Extents(), Step<_2, _1>()));
}

template <typename Element, GMMA::Major Major = GMMA::Major::K>
std::vector<int> offsets_of() {
  constexpr std::uintptr_t start = 1024;
  auto tile = tile_at<Element, Major>(start);
  std::vector<int> offsets(size(tile));
  for (int i = 0; i < size(tile); ++i)
    offsets[i] = static_cast<int>(reinterpret_cast<std::uintptr_t>(&tile(i)) - start);
  return offsets;
}

template <GMMA::Major Major, int Rows>
std::uint64_t descriptor_of(std::uint32_t address, int part, int quarter) {
  return GMMA::make_gmma_desc<Major>(
      local_tile(tile_at<half_t, Major>(address), cute::Shape<Int<Rows>, _16>(), make_coord(part, quarter)));
}

}  // namespace

Mma mma(Type type) {
  switch (type) {
    case Type::f16: return mma_of<SM80_16x8x16_F32F16F16F32_TN>();
    case Type::bf16: return mma_of<SM80_16x8x16_F32BF16BF16F32_TN>();
    case Type::tf32: return mma_of<SM80_16x8x8_F32TF32TF32F32_TN>();
    default: return mma_of<SM80_16x8x32_S32S8S8S32_TN>();
  }
}

Fragments wgmma_sums() { return listed(GMMA::CLayout_64x128()); }

MatrixCopy ldmatrix(bool transposes) {
  return transposes ? load_of<SM75_U16x8_LDSM_T>() : load_of<SM75_U32x4_LDSM_N>();
}

MatrixCopy stmatrix() {
  using Traits = Copy_Traits<SM90_U32x4_STSM_N>;
  return {listed(Traits::DstLayout(), 16), listed(Traits::SrcLayout(), 16)};
}

std::vector<int> tile_offsets(int element_bytes, bool is_depth_major) {
  if (element_bytes == 1) return offsets_of<std::int8_t>();
  if (element_bytes == 4) return offsets_of<float>();
  return is_depth_major ? offsets_of<half_t>() : offsets_of<half_t, GMMA::Major::MN>();
}

std::uint64_t descriptor(bool is_depth_major, std::uint32_t address, int rows, int part, int quarter) {
  using enum GMMA::Major;
  const auto of_one_panel = is_depth_major ? descriptor_of<K, 64> : descriptor_of<MN, 64>;
  const auto of_two_panels = is_depth_major ? descriptor_of<K, 128> : descriptor_of<MN, 128>;
  return (rows == 64 ? of_one_panel : of_two_panels)(address, part, quarter);
}

}  // namespace kprof::gen::cute_says
