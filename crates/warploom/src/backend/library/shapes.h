// Types as the calling convention sees them. `tests.rs` writes Rust's the same way.

#include <string>
#include <type_traits>

template <class T> std::string shape() {
  if constexpr (std::is_pointer_v<T>) return "*" + shape<std::remove_cv_t<std::remove_pointer_t<T>>>();
  else if constexpr (std::is_floating_point_v<T>) return "float" + std::to_string(sizeof(T));
  else if constexpr (requires { sizeof(T); } && !std::is_void_v<T> && !std::is_function_v<T>) return std::to_string(sizeof(T));
  else return "void";
}

template <class R, class... A> std::string shapes(R (*)(A...)) { return (shape<R>() + ... + (" " + shape<A>())); }
