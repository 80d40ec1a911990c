// An empty tensor is bound as one element of zeros.
fn last_index(length: u32) -> u32 { return max(length, 1) - 1; }

// No length reaches 2^32, so this is out of range wherever the index was.
fn narrow_index(index: u64) -> u32 { return u32(min(index, 0xffffffff)); }

// Counts a loop's turns in 64 bits, which no real run exhausts.
fn count_overflows(count: ptr<function, vec2<u32>>) -> bool {
    (*count).x++;
    (*count).y += u32((*count).x == 0);
    return (*count).y == 0xffffffff;
}

// NVIDIA's Vulkan driver gets a signed `%` wrong when an operand is negative.
fn remainder(a: T, b: T) -> T { return select(a - a / b * b, T(0), b == 0); }
