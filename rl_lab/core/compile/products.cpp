// Batched matrix products of the sizes that small networks have, for AVX-512. See products.py.
#include <immintrin.h>
#include <torch/csrc/inductor/aoti_torch/c/shim.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <vector>

namespace {

// The unit along the summed axis is 32 bits: one float, or two neighbouring bfloat16s.
using Word = uint32_t;
using Half = uint16_t;
constexpr int64_t PANEL = 32;  // Columns in a tile: two vectors.
constexpr int64_t ROWS = 8;    // Rows in a tile: 16 of the 32 registers accumulate.

// A factor, seen as `size` lines (the left one's rows, the right one's columns) of `depth` numbers.
template <typename T>
struct Factor {
  const T* data;
  int64_t size, depth, line_stride, depth_stride;
  static constexpr int64_t PER_WORD = sizeof(Word) / sizeof(T);
  int64_t words() const { return (depth + PER_WORD - 1) / PER_WORD; }
  bool holds_words() const { return depth_stride == 1 && depth % PER_WORD == 0; }
};

struct alignas(64) PanelRow {
  Word words[PANEL];
};

__mmask32 first(int64_t count) { return count >= 32 ? ~0u : (1u << std::max<int64_t>(count, 0)) - 1; }

// Copies PANEL lines from `start` on, so that each word of depth has them side by side; pads with zeros.
template <typename T>
void pack(const Factor<T>& factor, int64_t start, PanelRow* panel) {
  const int64_t lines = std::min(PANEL, factor.size - start);
  const __mmask32 present = first(lines);
  const __m512i offsets = _mm512_mullo_epi32(_mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15),
                                             _mm512_set1_epi32(factor.line_stride * sizeof(T)));
  for (int64_t word = 0; word < factor.words(); word++) {
    const int64_t at = word * factor.PER_WORD;
    const bool paired = factor.PER_WORD == 2 && at + 1 < factor.depth;
    for (int64_t line = 0; line < PANEL; line += 16) {
      const T* source = factor.data + (start + line) * factor.line_stride + at * factor.depth_stride;
      const __mmask16 mask = present >> line;
      Word* target = panel[word].words + line;
      if (factor.line_stride == 1 && factor.PER_WORD == 1) {
        _mm512_store_si512(target, _mm512_maskz_loadu_epi32(mask, source));
      } else if (factor.line_stride == 1) {
        const __m512i low = _mm512_cvtepu16_epi32(_mm256_maskz_loadu_epi16(mask, source));
        const __m512i high = _mm512_cvtepu16_epi32(_mm256_maskz_loadu_epi16(paired ? mask : 0, source + factor.depth_stride));
        _mm512_store_si512(target, _mm512_or_si512(low, _mm512_slli_epi32(high, 16)));
      } else if (factor.PER_WORD == 1 || (paired && factor.depth_stride == 1)) {
        _mm512_store_si512(target, _mm512_mask_i32gather_epi32(_mm512_setzero_si512(), mask, offsets, source, 1));
      } else {
        for (int64_t lane = 0; lane < 16; lane++, source += factor.line_stride)
          target[lane] = line + lane >= lines ? 0 : Word(source[0]) | (paired ? Word(source[factor.depth_stride]) << 16 : 0);
      }
    }
  }
}

inline __m512 accumulate(Word, __m512 sum, __m512i left, __m512i right) {
  return _mm512_fmadd_ps(_mm512_castsi512_ps(left), _mm512_castsi512_ps(right), sum);
}
inline void store(Word* target, __mmask16 mask, __m512 sum) { _mm512_mask_storeu_ps(target, mask, sum); }

#ifdef __AVX512BF16__
inline __m512 accumulate(Half, __m512 sum, __m512i left, __m512i right) {
  return _mm512_dpbf16_ps(sum, (__m512bh)left, (__m512bh)right);
}
inline void store(Half* target, __mmask16 mask, __m512 sum) {
  _mm256_mask_storeu_epi16(target, mask, (__m256i)_mm512_cvtneps_pbh(sum));
}
#endif

// HEIGHT rows by VECTORS * 16 columns of the result. The left factor's strides are in bytes.
template <typename T, int HEIGHT, int VECTORS>
void tile(const char* left, int64_t row_bytes, int64_t word_bytes, const PanelRow* right, int64_t words,
          T* out, int64_t out_stride, __mmask32 columns) {
  __m512 sums[HEIGHT][VECTORS] = {};
  for (int64_t word = 0; word < words; word++, left += word_bytes) {
#pragma GCC unroll 8
    for (int row = 0; row < HEIGHT; row++) {
      Word value;
      std::memcpy(&value, left + row * row_bytes, sizeof value);
#pragma GCC unroll 2
      for (int vector = 0; vector < VECTORS; vector++)
        sums[row][vector] = accumulate(T(), sums[row][vector], _mm512_set1_epi32(value),
                                       _mm512_load_si512(right[word].words + 16 * vector));
    }
  }
#pragma GCC unroll 8
  for (int row = 0; row < HEIGHT; row++)
#pragma GCC unroll 2
    for (int vector = 0; vector < VECTORS; vector++)
      store(out + row * out_stride + 16 * vector, columns >> (16 * vector), sums[row][vector]);
}

template <typename T>
void multiply(const Factor<T>& left, const Factor<T>& right, T* out) {
  static thread_local std::vector<PanelRow> scratch;
  const int64_t words = left.words(), left_panels = left.holds_words() ? 0 : (left.size + PANEL - 1) / PANEL;
  scratch.resize(std::max<size_t>(scratch.size(), (1 + left_panels) * words));
  PanelRow *panel = scratch.data(), *packed_left = panel + words;
  for (int64_t index = 0; index < left_panels; index++) pack(left, index * PANEL, packed_left + index * words);
  const int64_t row_bytes = left_panels ? sizeof(Word) : left.line_stride * sizeof(T);
  const int64_t word_bytes = left_panels ? sizeof(PanelRow) : sizeof(Word);

  for (int64_t column = 0; column < right.size; column += PANEL) {
    pack(right, column, panel);
    const bool wide = right.size - column > 16;
    for (int64_t row = 0; row < left.size;) {
      const bool tall = left.size - row >= ROWS;
      const void* rows = left_panels ? (const void*)(packed_left[row / PANEL * words].words + row % PANEL)
                                     : (const void*)(left.data + row * left.line_stride);
      const auto run = tall ? (wide ? tile<T, ROWS, 2> : tile<T, ROWS, 1>) : (wide ? tile<T, 1, 2> : tile<T, 1, 1>);
      run((const char*)rows, row_bytes, word_bytes, panel, words, out + row * right.size + column, right.size,
          first(right.size - column));
      row += tall ? ROWS : 1;
    }
  }
}

struct View {
  void* data;
  int64_t *sizes, *strides;
  explicit View(AtenTensorHandle tensor) {
    aoti_torch_get_data_ptr(tensor, &data);
    aoti_torch_get_sizes(tensor, &sizes);
    aoti_torch_get_strides(tensor, &strides);
  }
};

template <typename T>
void multiply_batch(const View& left, const View& right, const View& out) {
  const int64_t depth = left.sizes[2];
  for (int64_t member = 0; member < out.sizes[0]; member++)
    multiply<T>({(T*)left.data + member * left.strides[0], left.sizes[1], depth, left.strides[1], left.strides[2]},
                {(T*)right.data + member * right.strides[0], right.sizes[2], depth, right.strides[2], right.strides[1]},
                (T*)out.data + member * out.strides[0]);
}

}  // namespace

extern "C" AOTITorchError aoti_torch_cpu_small_bmm(AtenTensorHandle left, AtenTensorHandle right, AtenTensorHandle* out) {
  const View a(left), b(right);
  const int64_t sizes[] = {a.sizes[0], a.sizes[1], b.sizes[2]}, strides[] = {sizes[1] * sizes[2], sizes[2], 1};
  int32_t dtype;
  aoti_torch_get_dtype(left, &dtype);
  if (aoti_torch_empty_strided(3, sizes, strides, dtype, aoti_torch_device_type_cpu(), 0, out)) return AOTI_TORCH_FAILURE;
  if (dtype == aoti_torch_dtype_float32()) multiply_batch<Word>(a, b, View(*out));
#ifdef __AVX512BF16__
  else if (dtype == aoti_torch_dtype_bfloat16()) multiply_batch<Half>(a, b, View(*out));
#endif
  else return AOTI_TORCH_FAILURE;
  return AOTI_TORCH_SUCCESS;
}
