/* Turns the parameter types in a row of calls.def into the parts of a function that passes them on.
 * For `int, char *`, PARAMETERS gives `int p1, char *p2` and ARGUMENTS gives `p1, p2`. */
#ifndef RUNTIME_ABI_PARAMETERS_H
#define RUNTIME_ABI_PARAMETERS_H

#define TYPES(...) FOR_EACH_TYPE(JUST_TYPE, void, __VA_ARGS__)
#define PARAMETERS(...) FOR_EACH_TYPE(TYPE_AND_NAME, void, __VA_ARGS__)
#define ARGUMENTS(...) FOR_EACH_TYPE(JUST_NAME, , __VA_ARGS__)

#define JUST_TYPE(type, name) type
#define TYPE_AND_NAME(type, name) type name __attribute__((unused))
#define JUST_NAME(type, name) name

#define FOR_EACH_TYPE(f, if_none, ...)                                                                    \
    SEVENTEENTH(__VA_ARGS__ __VA_OPT__(, ) EACH_16, EACH_15, EACH_14, EACH_13, EACH_12, EACH_11, EACH_10, \
                EACH_9, EACH_8, EACH_7, EACH_6, EACH_5, EACH_4, EACH_3, EACH_2, EACH_1, EACH_0, )         \
    (f, if_none, __VA_ARGS__)
#define SEVENTEENTH(a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, chosen, ...) chosen

#define EACH_0(f, if_none, ...) if_none
#define EACH_1(x, _, a) x(a, p1)
#define EACH_2(x, _, a, b) EACH_1(x, _, a), x(b, p2)
#define EACH_3(x, _, a, b, c) EACH_2(x, _, a, b), x(c, p3)
#define EACH_4(x, _, a, b, c, d) EACH_3(x, _, a, b, c), x(d, p4)
#define EACH_5(x, _, a, b, c, d, e) EACH_4(x, _, a, b, c, d), x(e, p5)
#define EACH_6(x, _, a, b, c, d, e, f) EACH_5(x, _, a, b, c, d, e), x(f, p6)
#define EACH_7(x, _, a, b, c, d, e, f, g) EACH_6(x, _, a, b, c, d, e, f), x(g, p7)
#define EACH_8(x, _, a, b, c, d, e, f, g, h) EACH_7(x, _, a, b, c, d, e, f, g), x(h, p8)
#define EACH_9(x, _, a, b, c, d, e, f, g, h, i) EACH_8(x, _, a, b, c, d, e, f, g, h), x(i, p9)
#define EACH_10(x, _, a, b, c, d, e, f, g, h, i, j) EACH_9(x, _, a, b, c, d, e, f, g, h, i), x(j, p10)
#define EACH_11(x, _, a, b, c, d, e, f, g, h, i, j, k) EACH_10(x, _, a, b, c, d, e, f, g, h, i, j), x(k, p11)
#define EACH_12(x, _, a, b, c, d, e, f, g, h, i, j, k, l) \
    EACH_11(x, _, a, b, c, d, e, f, g, h, i, j, k), x(l, p12)
#define EACH_13(x, _, a, b, c, d, e, f, g, h, i, j, k, l, m) \
    EACH_12(x, _, a, b, c, d, e, f, g, h, i, j, k, l), x(m, p13)
#define EACH_14(x, _, a, b, c, d, e, f, g, h, i, j, k, l, m, n) \
    EACH_13(x, _, a, b, c, d, e, f, g, h, i, j, k, l, m), x(n, p14)
#define EACH_15(x, _, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o) \
    EACH_14(x, _, a, b, c, d, e, f, g, h, i, j, k, l, m, n), x(o, p15)
#define EACH_16(x, _, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p) \
    EACH_15(x, _, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o), x(p, p16)

#endif
