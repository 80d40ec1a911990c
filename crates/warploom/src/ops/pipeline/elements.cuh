// What tensor cores multiply. Prelude: A_ELEMENT and B_ELEMENT, which are numbers of this list.

#define F16 0
#define BF16 1
#define TF32 2
#define E4M3 3
#define E5M2 4
#define I8 5
#define F64 6

#define PTX_NAME_0 "f16"
#define PTX_NAME_1 "bf16"
#define PTX_NAME_2 "tf32"
#define PTX_NAME_3 "e4m3"
#define PTX_NAME_4 "e5m2"
#define PTX_NAME_5 "s8"
#define PTX_NAME_6 "f64"

#define JOIN_AS_WRITTEN(a, b) a##b
#define JOIN(a, b) JOIN_AS_WRITTEN(a, b)
#define QUOTE_AS_WRITTEN(a) #a
#define QUOTE(a) QUOTE_AS_WRITTEN(a)

#define PTX_FACTORS JOIN(PTX_NAME_, A_ELEMENT) "." JOIN(PTX_NAME_, B_ELEMENT)
#define IS_FP8 (A_ELEMENT == E4M3 || A_ELEMENT == E5M2)

// One instruction takes 32 bytes of k, whatever the type.
#if A_ELEMENT == F16 || A_ELEMENT == BF16
#define SLICE 16
#elif A_ELEMENT == TF32
#define SLICE 8
#elif A_ELEMENT == F64
#define SLICE 4
#else
#define SLICE 32
#endif

#if A_ELEMENT == I8
#define PTX_SUM "s32"
#define SUM_OPERAND "+r"
#else
#define PTX_SUM "f32"
#define SUM_OPERAND "+f"
#endif

constexpr u32 ELEMENT_BYTES = 32 / SLICE;

// A tile in shared memory is made of lines of 128 bytes. An operand that is deep has a line for each row
// or column of the result. Any other has panels of 64 rows or columns, with a line for each k.
constexpr u32 LINE_BYTES = 128;
constexpr u32 DEPTH = LINE_BYTES / ELEMENT_BYTES;
constexpr u32 SLICES = DEPTH / SLICE;
constexpr u32 PANEL = 64;

// Where a line's piece of 16 bytes lies, so that the same piece of eight lines meets no bank twice.
INLINE u32 swizzled(u32 line, u32 piece) { return line * LINE_BYTES + (piece ^ line % 8) * 16; }

INLINE u32 shared_address(const void* pointer) { return (u32)__cvta_generic_to_shared(pointer); }

INLINE u32 rounded_up(u32 count, u32 each) { return (count + each - 1) / each; }

#define UNROLL _Pragma("unroll")
