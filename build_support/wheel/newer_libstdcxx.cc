// GCC 12 calls these functions, which the oldest C++ library that the wheel supports lacks.
#include <new>
#include <sstream>

template std::basic_stringstream<char>::basic_stringstream();

namespace std {

void __throw_bad_array_new_length() { throw bad_array_new_length(); }

}  // namespace std
