# Generated from coq_reference/checker/ by `make checker`. Do not edit.
# fmt: off
# ruff: noqa: E501, E741, SIM103, SIM211, SIM300, UP034
# mypy: ignore-errors
"""The checkers that Coq has proved sound. Their comments are in the Coq."""

from verified_knn.spec.proved import primitives as py


def negb(b):
    return (False if b else True)


def eqb(b1, b2):
    if b1:
        return b2
    return (False if b2 else True)


def qeq_bool(x, y):
    return ((x[0] * y[1]) == (y[0] * x[1]))


def qle_bool(x, y):
    return ((x[0] * y[1]) <= (y[0] * x[1]))


def qplus(x, y):
    return (((x[0] * y[1]) + (y[0] * x[1])), (x[1] * y[1]))


def qmult(x, y):
    return ((x[0] * y[0]), (x[1] * y[1]))


def qopp(x):
    return (py.neg(x[0]), x[1])


def qminus(x, y):
    return qplus(x, qopp(y))


def qinv(x):
    _1 = x[0]
    if _1 == 0:
        return (0, 1)
    if _1 > 0:
        p = _1
        return (x[1], p)
    if _1 < 0:
        p = -_1
        return ((-x[1]), p)
    raise TypeError(_1)


def qabs(x):
    n = x[0]
    d = x[1]
    return (py.absolute(n), d)


def signed_square(a):
    return qmult(a, qabs(a))


def no_repeats(l):
    times = py.count(l)
    def _1(i):
        return (times(i) == 1)
    return py.forall(_1, l)


def least(leb0, x, l):
    def _1(a, b):
        return (a if leb0(a, b) else b)
    return py.fold_left(_1, l, x)


def as_score(m, r):
    if m[0] == 'Euclidean':
        return signed_square(r)
    if m[0] == 'Cosine':
        return qminus((1, 1), signed_square(qminus((1, 1), r)))
    return r


def metric_of(p):
    if p[0] == 'L2':
        return ('Euclidean',)
    if p[0] == 'L1':
        return ('Manhattan',)
    if p[0] == 'Linf':
        return ('Chebyshev',)
    raise TypeError(p)


def four_ulps(d):
    return qmult(qabs(d), (1, py.to_positive(py.power(2, 50))))


def largest_double():
    return ((py.power(2, 1024) - py.power(2, 971)), 1)


def expand(columns, x):
    return py.map1(py.lookup(x), py.seq(0, columns))


def numerators(data, i):
    _1 = data[2]
    if _1[0] == 'Dense':
        rows = _1[1]
        return py.nth(i, rows, ())
    if _1[0] == 'Sparse':
        rows = _1[1]
        return expand(data[0], py.nth(i, rows, ()))
    raise TypeError(_1)


def label_of(data, i):
    return py.nth(i, data[3], 0)


def row_count(data):
    return py.length(data[3])


def reciprocal_weight(key, near):
    def _1(i):
        return qeq_bool(key(i), (0, 1))
    touching = py.exists(_1, near)
    def _2(i):
        if touching:
            return ((1, 1) if qeq_bool(key(i), (0, 1)) else (0, 1))
        return qinv(key(i))
    return _2


def may_vote(q0, i):
    _1 = q0[3]
    if _1[0] == 'Some':
        j = _1[1]
        return negb((i == j))
    if _1[0] == 'None':
        return True
    raise TypeError(_1)


def has_rational_weights(m):
    if m[0] == 'Euclidean':
        return False
    if m[0] == 'Cosine':
        return False
    if m[0] == 'InnerProduct':
        return False
    return True


def inner(v, w):
    return py.total(py.map2(py.mul, v, w))


def stretch(factor, x):
    return (x if (factor == 1) else py.map1(py.partial(py.mul, factor), x))


def goes_by_gaps(m):
    if m[0] == 'Cosine':
        return False
    if m[0] == 'InnerProduct':
        return False
    if m[0] == 'Jaccard':
        return False
    return True


def size0(m, gaps):
    if m[0] == 'Euclidean':
        return inner(gaps, gaps)
    if m[0] == 'Manhattan':
        return py.total(py.map1(py.absolute, gaps))
    if m[0] == 'Chebyshev':
        return py.maximum(py.map1(py.absolute, gaps))
    if m[0] == 'Hamming':
        return py.length(py.keep(py.partial(py.lt, 0), py.map1(py.absolute, gaps)))
    return 0


def unit_of(m, d, columns):
    if m[0] == 'Euclidean':
        return (d * d)
    if m[0] == 'Hamming':
        return py.to_positive(columns)
    return d


def apart(m, v, w):
    return size0(m, py.map2(py.sub, v, w))


def sparse_apart(m, factor, q0, value, whole, x):
    facing = py.map1(value, py.map1(py.first, x))
    at_x = apart(m, facing, stretch(factor, py.map1(py.second, x)))
    if m[0] == 'Chebyshev':
        return py.greatest(at_x, apart(m, py.map1(py.second, q0), stretch(factor, py.map1(py.lookup(x), py.map1(py.first, q0)))))
    return ((whole + at_x) - size0(m, facing))


def cosine_score(qx, qq, x):
    if (qx == 0):
        return (1, 1)
    both = (qq * inner(x, x))
    return ((both - (qx * py.absolute(qx))), py.to_positive(both))


def both_nonzero(a, b):
    return (0 if ((a * b) == 0) else 1)


def overlap(m, v, w):
    if m[0] == 'Jaccard':
        return py.total(py.map2(both_nonzero, v, w))
    return inner(v, w)


def overlap_score(m, d, qx, qq, x):
    if m[0] == 'InnerProduct':
        return (py.neg(qx), d)
    if m[0] == 'Jaccard':
        either = ((qq + overlap(m, x, x)) - qx)
        return ((either - qx), py.to_positive(either))
    return cosine_score(qx, qq, x)


def measure(data, m, q0, factor):
    denominator = unit_of(m, (data[1] * factor), data[0])
    of_products = ((data[1] * factor) * data[1])
    _1 = data[2]
    if _1[0] == 'Dense':
        rows = _1[1]
        v = expand(data[0], q0)
        if goes_by_gaps(m):
            def _2(i):
                return (apart(m, v, stretch(factor, py.nth(i, rows, ()))), denominator)
            return _2
        qq = overlap(m, v, v)
        def _3(i):
            x = py.nth(i, rows, ())
            return overlap_score(m, of_products, overlap(m, v, x), qq, x)
        return _3
    if _1[0] == 'Sparse':
        rows = _1[1]
        value = py.lookup(q0)
        if goes_by_gaps(m):
            whole = size0(m, py.map1(py.second, q0))
            def _4(i):
                return (sparse_apart(m, factor, q0, value, whole, py.nth(i, rows, ())), denominator)
            return _4
        qq = overlap(m, py.map1(py.second, q0), py.map1(py.second, q0))
        def _5(i):
            x = py.nth(i, rows, ())
            values = py.map1(py.second, x)
            return overlap_score(m, of_products, overlap(m, py.map1(value, py.map1(py.first, x)), values), qq, values)
        return _5
    raise TypeError(_1)


def fits(columns, x):
    def _1(j):
        return (j < columns)
    return (no_repeats(py.map1(py.first, x)) and py.forall(_1, py.map1(py.first, x)))


def well_formed(data):
    _1 = data[2]
    if _1[0] == 'Dense':
        rows = _1[1]
        def _2(x):
            return (py.length(x) == data[0])
        return ((py.length(rows) == row_count(data)) and py.forall(_2, rows))
    if _1[0] == 'Sparse':
        rows = _1[1]
        return ((py.length(rows) == row_count(data)) and py.forall(py.partial(fits, data[0]), rows))
    raise TypeError(_1)


def grid_top(columns):
    return py.sqrt(py.div(py.power(2, 30), columns))


def coarsen(top, span, low, a):
    c = py.div(((a - low) * top), span)
    if (c < 0):
        return 0
    return (top if (top < c) else c)


def sieve_on(lows, span, place, rows):
    on_grid = py.partial(coarsen, grid_top(py.length(lows)), span)
    def _1(i):
        return py.map2(on_grid, lows, place(i))
    coarse = py.map1(_1, rows)
    def _2(j):
        def _3(c):
            return py.nth(j, c, 0)
        return py.pack(py.map1(_3, coarse))
    def _4(c):
        return inner(c, c)
    def _5(_6):
        return 1
    return (rows, lows, span, py.map1(_2, py.seq(0, py.length(lows))), py.pack(py.map1(_4, coarse)), py.pack(py.map1(_5, coarse)))


def sample(wanted, rows):
    n = py.length(rows)
    taken = py.least(wanted, n)
    def _1(k):
        return py.nth(py.absolute(py.div((k * n), taken)), rows, 0)
    return py.map1(_1, py.seq(0, py.absolute(taken)))


def make_sieve(columns, place, rows):
    points = py.map1(place, sample(py.least(64, (py.sqrt(py.length(rows)) + 2)), rows))
    def _1(j):
        def _2(x):
            return py.nth(j, x, 0)
        return py.map1(_2, points)
    values = py.map1(_1, py.seq(0, columns))
    def _3(column):
        return py.fold_left(py.least, column, py.nth(0, column, 0))
    lows = py.map1(_3, values)
    def _4(low, column):
        return (py.fold_left(py.greatest, column, low) - low)
    spread = py.maximum(py.map2(_4, lows, values))
    def _5(low):
        return (low - py.div(spread, 2))
    return sieve_on(py.map1(_5, lows), py.to_positive((2 * spread)), place, rows)


def after_rounding(columns, top, span, squared):
    exact = (py.div((squared * (top * top)), (span * span)) + 1)
    t = (py.sqrt(py.div(exact, columns)) + 1)
    return (py.div(((t + 1) * exact), t) + ((t + 1) * columns))


def packed_squared(u, s):
    return (((inner(u, u) * s[5]) - (2 * inner(u, s[3]))) + s[4])


def packed_beyond(slack, u, s):
    cut_down = py.above_half(py.length(s[0]))
    base = ((py.power(2, 31) - slack) * s[5])
    def _1(a, column):
        gaps = (column - (a * s[5]))
        return (cut_down((base + gaps)) + cut_down((base - gaps)))
    return py.total(py.map2(_1, u, s[3]))


def in_30_bits(n):
    return py.greatest(0, py.least(py.power(2, 30), n))


def at_most(bound, distances, s):
    return py.flagged((((py.power(2, 31) + in_30_bits(bound)) * s[5]) - distances), s[0])


def sift(m, factor, v, limit, s):
    columns = py.length(s[1])
    top = grid_top(columns)
    span = (factor * s[2])
    u = py.map2(py.partial(coarsen, top, span), stretch(factor, s[1]), v)
    if m[0] == 'Euclidean':
        return at_most(after_rounding(columns, top, span, limit), packed_squared(u, s), s)
    if m[0] == 'Manhattan':
        return at_most(py.div((limit * top), span), packed_beyond(1, u, s), s)
    if m[0] == 'Chebyshev':
        return at_most(0, packed_beyond(in_30_bits((py.div((limit * top), span) + 1)), u, s), s)
    if m[0] == 'Hamming':
        return at_most(limit, (packed_beyond(0, u, s) - packed_beyond(1, u, s)), s)
    sifted = s[0]
    return sifted


def join(a, b):
    return (py.map2(py.least, a[0], b[0]), py.map2(py.greatest, a[1], b[1]))


def box_around(place, rows):
    def _1(i):
        x = place(i)
        return (x, x)
    around = _1
    return py.fold_left(join, py.map1(around, rows), around(py.nth(0, rows, 0)))


def bounding_box(place, t):
    if t[0] == 'Bucket':
        rows = t[1]
        return box_around(place, rows)
    if t[0] == 'Fork':
        a = t[1]
        b = t[3]
        return join(a, b)
    raise TypeError(t)


def build_tree(columns, place, hint, rows):
    if hint[0] == 'Uncut':
        def _1(_2):
            return make_sieve(columns, place, rows)
        return ('Bucket', rows, py.cached(_1))
    if hint[0] == 'Cut':
        axis = hint[1]
        threshold = hint[2]
        below = hint[3]
        above = hint[4]
        def _3(i):
            return (0 if (py.nth(axis, place(i), 0) < threshold) else 1)
        sides = py.group(_3, rows)
        l = build_tree(columns, place, below, sides(0))
        r = build_tree(columns, place, above, sides(1))
        return ('Fork', bounding_box(place, l), l, bounding_box(place, r), r)
    raise TypeError(hint)


def candidates(reach, pick, t):
    if t[0] == 'Bucket':
        packed = t[2]
        return pick(packed(0))
    if t[0] == 'Fork':
        a = t[1]
        l = t[2]
        b = t[3]
        r = t[4]
        return py.append((candidates(reach, pick, l) if reach(a) else ()), (candidates(reach, pick, r) if reach(b) else ()))
    raise TypeError(t)


def apart_from_box(m, factor, v, b):
    return apart(m, v, py.map2(py.greatest, stretch(factor, b[0]), py.map2(py.least, stretch(factor, b[1]), v)))


def make_index(data, hint):
    return (data, well_formed(data), build_tree(data[0], py.partial(numerators, data), hint, py.seq(0, row_count(data))))


def rows_near(ix, m, factor, v, limit):
    def _1(b):
        return (apart_from_box(m, factor, v, b) <= limit)
    return candidates(_1, py.partial(sift, m, factor, v, limit), ix[2])


def with_seats(base, w, c, n):
    return qplus(base(c), qmult((n, 1), w))


def is_below(a, b):
    return negb(qle_bool(b, a))


def is_forced_outcome(base, w, contenders0, tied, seats, outcome):
    waiting = py.count(tied)
    total = py.partial(with_seats, base, w)
    def _1(c):
        return total(c, py.least(seats, waiting(c)))
    most = py.cached(_1)
    def _2(c, top, rival):
        def _3(d):
            return ((d == c) or is_below(rival(d), top))
        return (is_below((0, 1), top) and py.forall(_3, contenders0))
    leads = _2
    if outcome[0] == 'Some':
        c = outcome[1]
        return leads(c, total(c, py.natural_sub(seats, py.natural_sub(py.length(tied), waiting(c)))), most)
    if outcome[0] == 'None':
        def _4(c, d):
            if qle_bool(most(d), most(c)):
                return (is_below(most(d), most(c)) or qle_bool(base(d), base(c)))
            return False
        is_ahead = _4
        c = least(is_ahead, 0, contenders0)
        def _5(d):
            def _6(n):
                return is_below(total(d, n), most(c))
            return (py.least(seats, waiting(c)) if (d == c) else py.length(py.keep(_6, py.seq(1, waiting(d)))))
        room = _5
        return negb((leads(c, most(c), base) and (seats <= py.total(py.map1(room, py.distinct(tied))))))
    raise TypeError(outcome)


def precedes(key, i, j):
    a = key(i)
    b = key(j)
    if qle_bool(a, b):
        return (is_below(a, b) or (i < j))
    return False


def are_first(key, close, rows):
    in_close = py.count(close)
    in_rows = py.count(rows)
    farthest = py.last(rows, 0)
    def _1(ordered):
        return ordered
    def _2(i):
        return (0 < in_close(i))
    def _3(j):
        return ((0 < in_rows(j)) or precedes(key, farthest, j))
    return ((py.forall(_1, py.map2(py.partial(precedes, key), rows, py.tail(rows))) and py.forall(_2, rows)) and py.forall(_3, close))


def totals(class_of, weight, near):
    voters = py.group(class_of, near)
    def _1(c):
        return py.fold_right(qplus, (0, 1), py.map1(weight, voters(c)))
    return py.cached(_1)


def wins(class_of, weight, rows, outcome):
    return is_forced_outcome(totals(class_of, weight, rows), (0, 1), py.distinct(py.map1(class_of, rows)), (), 0, outcome)


def always_wins(key, class_of, weight, close, rows, outcome):
    farthest = py.last(rows, 0)
    edge = key(farthest)
    def _1(i):
        return is_below(key(i), edge)
    inside = py.keep(_1, close)
    def _2(i):
        return qle_bool(edge, key(i))
    tied = py.keep(_2, close)
    return is_forced_outcome(totals(class_of, weight, inside), weight(farthest), py.distinct(py.map1(class_of, close)), py.map1(class_of, tied), py.natural_sub(py.length(rows), py.length(inside)), outcome)


def check_vote(m, key, class_of, close, rows, v):
    def _1(weight, outcome, determined):
        return (wins(class_of, weight, rows, outcome) and eqb(determined, always_wins(key, class_of, weight, close, rows, outcome)))
    check = _1
    if v[0] == 'Uniform':
        outcome = v[1]
        determined = v[2]
        counts = v[3]
        stated = py.lookup(counts)
        voters = py.map1(class_of, rows)
        actual = py.count(voters)
        def _2(_3):
            return (1, 1)
        def _4(c):
            return (stated(c) == actual(c))
        return (check(_2, outcome, determined) and py.forall(_4, py.append(py.map1(py.first, counts), voters)))
    if v[0] == 'Weighted':
        outcome = v[1]
        determined = v[2]
        return (has_rational_weights(m) and check(reciprocal_weight(key, rows), outcome, determined))
    if v[0] == 'Unstated':
        return True
    raise TypeError(v)


def step_below(n):
    return py.power(2, py.greatest(0, (py.log2((n - 1)) - 52)))


def gap_below(n):
    return step_below(py.greatest(n, (1 - n)))


def is_rounded_up(m, s, d):
    one = py.to_positive(py.power(2, 1074))
    n = py.div((d[0] * one), d[1])
    return (((qeq_bool(d, (n, one)) and qle_bool(s, as_score(m, d))) and (py.modulo(n, gap_below(n)) == 0)) and negb(qle_bool(s, as_score(m, ((n - gap_below(n)), one)))))


def scores(ix, q0):
    return py.cached(measure(ix[0], q0[0], q0[1], q0[2]))


def may_reach(ix, q0, edge):
    data = ix[0]
    m = q0[0]
    if goes_by_gaps(m):
        _1 = data[2]
        if _1[0] == 'Dense':
            denominator = unit_of(m, (data[1] * q0[2]), data[0])
            return rows_near(ix, m, q0[2], expand(data[0], q0[1]), py.div((edge[0] * denominator), edge[1]))
        if _1[0] == 'Sparse':
            return py.seq(0, row_count(data))
        raise TypeError(_1)
    return py.seq(0, row_count(data))


def rows_within(ix, q0, key, edge):
    def _1(i):
        return (qle_bool(key(i), edge) and may_vote(q0, i))
    return py.keep(_1, may_reach(ix, q0, edge))


def check_left_out(data, q0):
    _1 = q0[3]
    if _1[0] == 'Some':
        j = _1[1]
        return ((j < row_count(data)) and qeq_bool(measure(data, ('Manhattan',), q0[1], q0[2])(j), (0, 1)))
    if _1[0] == 'None':
        return True
    raise TypeError(_1)


def is_clipped(m, s, d):
    return (qeq_bool(d, qopp(largest_double())) and qle_bool(s, as_score(m, d)))


def check_distance(m, s, stated):
    if stated[0] == 'Exact':
        t = stated[1]
        return qeq_bool(s, t)
    if stated[0] == 'RoundedUp':
        d = stated[1]
        return (is_rounded_up(m, s, d) or is_clipped(m, s, d))
    if stated[0] == 'Near':
        d = stated[1]
        return ((qle_bool(as_score(m, qminus(d, four_ulps(d))), s) and qle_bool(s, as_score(m, qplus(d, four_ulps(d))))) or is_clipped(m, s, d))
    if stated[0] == 'Overflow':
        return is_below(as_score(m, largest_double()), s)
    raise TypeError(stated)


def check_distances(m, key, rows, stated):
    def _1(holds):
        return holds
    def _2(i, d):
        return check_distance(m, key(i), d)
    return ((py.length(rows) == py.length(stated)) and py.forall(_1, py.map2(_2, rows, stated)))


def check_prediction(ix, claim):
    data = ix[0]
    q0 = claim[0]
    rows = claim[1]
    if (((ix[1] and fits(data[0], q0[1])) and check_left_out(data, q0)) and (0 < py.length(rows))):
        key = scores(ix, q0)
        close = rows_within(ix, q0, key, key(py.last(rows, 0)))
        return ((are_first(key, close, rows) and py.forall(py.partial(check_distances, q0[0], key, rows), claim[2])) and check_vote(q0[0], key, py.partial(label_of, data), close, rows, claim[3]))
    return False


def least_size(data, m, r):
    gap = as_score(m, qmult((2, 1), r))
    return py.neg(py.div((py.neg(gap[0]) * unit_of(m, data[1], data[0])), gap[1]))


def is_close(m, limit, front, v, x):
    return ((apart(m, front, x) < limit) and (apart(m, v, x) < limit))


def in_reach(along, class_of, reach, axis, rows, others):
    at_ = along(axis)
    xs = py.map1(at_, rows)
    low = (py.fold_left(py.least, xs, py.nth(0, xs, 0)) - reach)
    high = (py.fold_left(py.greatest, xs, py.nth(0, xs, 0)) + reach)
    def _1(i):
        return class_of(i)
    top = py.maximum(py.map1(_1, rows))
    def _2(j):
        return (((low < at_(j)) and (at_(j) < high)) and (class_of(j) < top))
    return py.keep(_2, others)


def too_close(place, class_of, m, limit, rows, others):
    around = box_around(place, rows)
    def _1(j):
        return (apart_from_box(m, 1, place(j), around) < limit)
    near = py.keep(_1, others)
    def _2(c):
        def _3(j):
            return (class_of(j) < c)
        return py.map1(place, py.keep(_3, near))
    lower = py.cached(_2)
    def _4(i):
        v = place(i)
        return py.exists(py.partial(is_close, m, limit, py.firstn(8, v), v), lower(class_of(i)))
    return py.keep(_4, rows)


def first_too_close(place, along, class_of, m, limit, reach, hint, rows, others):
    if (py.length(others) == 0):
        return ()
    if hint[0] == 'Uncut':
        return too_close(place, class_of, m, limit, rows, others)
    if hint[0] == 'Cut':
        axis = hint[1]
        threshold = hint[2]
        below = hint[3]
        above = hint[4]
        at_ = along(axis)
        def _1(i):
            return (0 if (at_(i) < threshold) else 1)
        sides = py.group(_1, rows)
        found = first_too_close(place, along, class_of, m, limit, reach, below, sides(0), in_reach(along, class_of, reach, axis, sides(0), others))
        return (first_too_close(place, along, class_of, m, limit, reach, above, sides(1), in_reach(along, class_of, reach, axis, sides(1), others)) if (py.length(found) == 0) else found)
    raise TypeError(hint)


def conflicts(data, hint, claim):
    m = metric_of(claim[0])
    place = py.cached(py.partial(numerators, data))
    def _1(axis):
        def _2(i):
            return py.nth(axis, place(i), 0)
        return py.cached(_2)
    along = py.cached(_1)
    class_of = py.cached(py.partial(label_of, data))
    def _3(i):
        return (0 < class_of(i))
    return first_too_close(place, along, class_of, m, least_size(data, m, claim[1]), least_size(data, ('Chebyshev',), claim[1]), hint, py.keep(_3, claim[2]), claim[2])


def is_conflict(data, claim, pair):
    m = metric_of(claim[0])
    return (negb((label_of(data, pair[0]) == label_of(data, pair[1]))) and (apart(m, numerators(data, pair[0]), numerators(data, pair[1])) < least_size(data, m, claim[1])))


def are_rows(data, rows):
    def _1(i):
        return (i < row_count(data))
    return (no_repeats(rows) and py.forall(_1, rows))


def check_pruning(data, hint, claim):
    pairs = claim[3]
    return (((((well_formed(data) and are_rows(data, claim[2])) and are_rows(data, py.append(py.map1(py.first, pairs), py.map1(py.second, pairs)))) and (row_count(data) == ((py.length(claim[2]) + py.length(pairs)) + claim[4]))) and py.forall(py.partial(is_conflict, data, claim), pairs)) and (py.length(conflicts(data, hint, claim)) == 0))


def add_row(row, path, rows):
    if rows[0] == 'NoRows':
        return ('Rows', row, ('NoRows',), ('NoRows',))
    if rows[0] == 'Rows':
        other = rows[1]
        even = rows[2]
        odd = rows[3]
        if (row == other):
            return rows
        return (('Rows', other, add_row(row, py.div(path, 2), even), odd) if (py.modulo(path, 2) == 0) else ('Rows', other, even, add_row(row, py.div(path, 2), odd)))
    raise TypeError(rows)


def has_row(row, path, rows):
    if rows[0] == 'NoRows':
        return False
    if rows[0] == 'Rows':
        other = rows[1]
        even = rows[2]
        odd = rows[3]
        if (row == other):
            return True
        return (has_row(row, py.div(path, 2), even) if (py.modulo(path, 2) == 0) else has_row(row, py.div(path, 2), odd))
    raise TypeError(rows)


def rows_of(rows):
    if rows[0] == 'NoRows':
        return ()
    if rows[0] == 'Rows':
        row = rows[1]
        even = rows[2]
        odd = rows[3]
        return py.append(py.seq(row, 1), py.append(rows_of(even), rows_of(odd)))
    raise TypeError(rows)


def rows_outside(c):
    return rows_of(c[1])


def is_outside(c, row):
    return has_row(row, row, c[1])


def is_in(l):
    times = py.count(l)
    def _1(i):
        return (0 < times(i))
    return _1


def without(unwanted, l):
    times = py.count(unwanted)
    def _1(i):
        return (times(i) == 0)
    return py.keep(_1, l)


def with_row(row, rows):
    return py.distinct(py.append(py.seq(row, 1), rows))


def candidates_of(c):
    return without(rows_outside(c), c[2])


def with_threats(c, ts):
    def _1(t):
        return (0 < py.length(t[1]))
    return (c[0], c[1], c[2], py.keep(_1, ts))


def focus(listed, wanted, t):
    def _1(entry):
        return (entry[1] == t[0])
    names = py.map1(py.first, py.keep(_1, listed))
    def _2(name):
        if name[0] == 'Some':
            c = name[1]
            return (c + 1)
        if name[0] == 'None':
            return 0
        raise TypeError(name)
    is_named = is_in(py.map1(_2, names))
    def _3(c):
        return eqb(is_named((c + 1)), wanted)
    return (t[0], ((t[1] if wanted else ()) if is_named(0) else py.keep(_3, t[1])))


def friends_in(class_of, own, rows):
    def _1(i):
        return (class_of(i) == own)
    return py.keep(_1, rows)


def enemies_in(class_of, own, rows):
    def _1(i):
        return negb((class_of(i) == own))
    return py.keep(_1, rows)


def needed(loses_ties, c, f):
    return ((f + 1) if loses_ties(c) else f)


def is_kept(class_of, own, loses_ties, rows):
    votes = py.count(py.map1(class_of, rows))
    def _1(c):
        return (votes(c) < needed(loses_ties, c, votes(own)))
    return py.forall(_1, py.map1(class_of, enemies_in(class_of, own, rows)))


def first_case(k, class_of, contenders0):
    classes = py.distinct(py.map1(class_of, contenders0))
    def _1(f):
        return (f, classes)
    def _2(f):
        return ((f + f) <= k)
    return with_threats(((), ('NoRows',), contenders0, ()), py.map1(_1, py.keep(_2, py.seq(0, (k + 1)))))


def screen(k, class_of, own, before, is_behind, guards, c):
    is_inside = is_in(c[0])
    barred = py.keep(py.partial(is_outside, c), guards)
    new = without(c[0], py.distinct(guards))
    new_friends = friends_in(class_of, own, new)
    new_enemies = enemies_in(class_of, own, new)
    def _1(t):
        return (t[0] + 1)
    too_many = py.absolute(py.maximum(py.map1(_1, c[3])))
    spare = py.natural_sub(too_many, py.length(friends_in(class_of, own, c[0])))
    def _2(is_before, seats):
        if py.exists(is_before, barred):
            return True
        f = py.length(py.keep(is_before, new_friends))
        return ((spare <= f) or (seats <= (f + py.length(py.keep(is_before, new_enemies)))))
    hides = _2
    free = py.natural_sub(k, py.length(c[0]))
    def _3(_4):
        return True
    all_hide = hides(_3, free)
    is_behind_all = is_behind(guards)
    def _5(e):
        return negb((hides(before(e), py.natural_sub((k + 1), py.length(c[0]))) if is_inside(e) else (all_hide if is_behind_all(e) else hides(before(e), free))))
    stays = _5
    return (c[0], c[1], py.keep(stays, candidates_of(c)), c[3])


def feasible(k, class_of, own, loses_ties, c):
    friends = py.length(friends_in(class_of, own, c[0]))
    enemies = py.map1(class_of, enemies_in(class_of, own, c[0]))
    seated = py.count(enemies)
    possible = py.map1(class_of, candidates_of(c))
    available = py.count(possible)
    def _1(rival):
        return available(rival)
    most = py.maximum(py.map1(_1, py.distinct(possible)))
    def _2(t):
        f = t[0]
        def _3(rival):
            votes = needed(loses_ties, rival, f)
            return ((votes <= available(rival)) and (((f + votes) + py.length(enemies)) <= (k + seated(rival))))
        return (py.keep(_3, t[1]) if ((((friends <= f) and (k <= (f + py.length(possible)))) and ((f + py.length(enemies)) <= k)) and (f <= most)) else ())
    return _2


def is_overfull(k, class_of, own, c):
    friends = py.length(friends_in(class_of, own, c[0]))
    enemies = py.length(enemies_in(class_of, own, c[0]))
    def _1(t):
        return ((t[0] < friends) or (k < (t[0] + enemies)))
    return py.forall(_1, c[3])


def is_impossible(k, class_of, own, loses_ties, c):
    if ((is_overfull(k, class_of, own, c) or py.exists(py.partial(is_outside, c), c[0])) or (0 < py.length(without(c[2], enemies_in(class_of, own, c[0]))))):
        return True
    rivals = feasible(k, class_of, own, loses_ties, c)
    def _1(t):
        return (py.length(rivals(t)) == 0)
    return py.forall(_1, c[3])


def has_pairs(c, pairs):
    return (py.forall(is_in(c[0]), py.map1(py.first, py.map1(py.first, pairs))) and py.forall(py.partial(is_outside, c), py.map1(py.second, py.map1(py.first, pairs))))


def take_step(n, k, class_of, own, loses_ties, before, is_behind, refutes, cases, s):
    if cases[0] == 'Open':
        c = cases[1]
        rest = cases[2]
        if s[0] == 'Split':
            row = s[1]
            return (('Open', (with_row(row, c[0]), c[1], c[2], c[3]), ('Open', (c[0], add_row(row, row, c[1]), c[2], c[3]), rest)) if (row < n) else ('Stuck',))
        if s[0] == 'Focus':
            listed = s[1]
            return ('Open', with_threats(c, py.map1(py.partial(focus, listed, True), c[3])), ('Open', with_threats(c, py.map1(py.partial(focus, listed, False), c[3])), rest))
        if s[0] == 'Screen':
            guards = s[1]
            def _1(p):
                return (p < n)
            return (('Open', screen(k, class_of, own, before, is_behind, guards, c), rest) if py.forall(_1, guards) else ('Stuck',))
        if s[0] == 'Conflict':
            pairs = s[1]
            walls = s[2]
            return (rest if (has_pairs(c, pairs) and refutes(pairs, walls)) else ('Stuck',))
        if s[0] == 'Count':
            return (rest if is_impossible(k, class_of, own, loses_ties, c) else ('Stuck',))
        raise TypeError(s)
    return ('Stuck',)


def add_scaled(h, weight, k):
    return (py.map2(py.add, h[0], py.map1(py.partial(py.mul, weight), k[0])), (h[1] + (weight * k[1])))


def highest(a, side):
    if (a == 0):
        return ('Some', 0)
    _1 = (side[1] if (0 < a) else side[0])
    if _1[0] == 'Some':
        b = _1[1]
        return ('Some', (a * b))
    if _1[0] == 'None':
        return ('None',)
    raise TypeError(_1)


def support(g, sides):
    terms = py.map2(highest, g, sides)
    def _1(t):
        if t[0] == 'Some':
            return True
        if t[0] == 'None':
            return False
        raise TypeError(t)
    def _2(t):
        if t[0] == 'Some':
            b = t[1]
            return b
        if t[0] == 'None':
            return 0
        raise TypeError(t)
    return (('Some', py.total(py.map1(_2, terms))) if py.forall(_1, terms) else ('None',))


def dual(p):
    if p[0] == 'L2':
        return ('L2',)
    if p[0] == 'L1':
        return ('Linf',)
    if p[0] == 'Linf':
        return ('L1',)
    raise TypeError(p)


def misses_bounds(sides, h):
    _1 = support(py.map1(py.neg, h[0]), sides)
    if _1[0] == 'Some':
        top = _1[1]
        return ((h[1] + top) < 0)
    if _1[0] == 'None':
        return False
    raise TypeError(_1)


def places(data, claim):
    def _1(i):
        return stretch(claim[1], numerators(data, i))
    return py.cached(_1)


def is_between(side, a):
    def _1():
        _2 = side[0]
        if _2[0] == 'Some':
            low = _2[1]
            return (low <= a)
        if _2[0] == 'None':
            return True
        raise TypeError(_2)
    if _1():
        _3 = side[1]
        if _3[0] == 'Some':
            high = _3[1]
            return (a <= high)
        if _3[0] == 'None':
            return True
        raise TypeError(_3)
    return False


def is_allowed(claim, z0):
    def _1(inside):
        return inside
    return ((py.length(claim[4]) == py.length(z0)) and py.forall(_1, py.map2(is_between, claim[4], z0)))


def is_frozen(side):
    o = side[0]
    o0 = side[1]
    if o[0] == 'Some':
        low = o[1]
        if o0[0] == 'Some':
            high = o0[1]
            return (low == high)
        if o0[0] == 'None':
            return False
        raise TypeError(o0)
    if o[0] == 'None':
        return False
    raise TypeError(o)


def free_units(claim):
    def _1(side, u):
        return (0 if is_frozen(side) else u)
    return py.map2(_1, claim[5][4], claim[2])


def outgains(p, r, normal, e):
    m = metric_of(p)
    most = qmult((size0(metric_of(dual(p)), normal), unit_of(m, e, 0)), as_score(m, r))
    def _1(gain):
        return ((0 < gain[0]) and qle_bool(most, as_score(m, gain)))
    return _1


def corner(stated):
    def _1(side):
        o = side[0]
        o0 = side[1]
        if o[0] == 'Some':
            if o0[0] == 'Some':
                return True
            if o0[0] == 'None':
                return False
            raise TypeError(o0)
        if o[0] == 'None':
            return False
        raise TypeError(o)
    def _2(side, a):
        o = side[0]
        o0 = side[1]
        if o[0] == 'Some':
            low = o[1]
            if o0[0] == 'Some':
                high = o0[1]
                return py.greatest((a - low), (high - a))
            if o0[0] == 'None':
                return 0
            raise TypeError(o0)
        if o[0] == 'None':
            return 0
        raise TypeError(o)
    return (('Some', py.map2(_2, stated[4], stated[2])) if py.forall(_1, stated[4]) else ('None',))


def length_above(p, d, s):
    n = py.div((s[0] * unit_of(metric_of(p), d, 0)), s[1])
    if p[0] == 'L2':
        return (py.sqrt(n) + 1)
    return (py.greatest(0, n) + 1)


def norm_of_units(ranked, moved):
    if ranked[0] == 'L2':
        if moved[0] == 'Linf':
            return ('L2',)
        return ('Linf',)
    if ranked[0] == 'L1':
        return dual(moved)
    if ranked[0] == 'Linf':
        return ('Linf',)
    raise TypeError(ranked)


def longest_move(d, claim):
    _1 = claim[5][5]
    if _1[0] == 'Some':
        r = _1[1]
        p = norm_of_units(claim[0], claim[5][0])
        m = metric_of(p)
        return ('Some', length_above(p, d, qmult((size0(m, free_units(claim)), unit_of(m, claim[3], 0)), as_score(m, r))))
    if _1[0] == 'None':
        m = metric_of(claim[0])
        _2 = corner(claim[5])
        if _2[0] == 'Some':
            gaps = _2[1]
            return ('Some', length_above(claim[0], d, (size0(m, gaps), unit_of(m, d, 0))))
        if _2[0] == 'None':
            return ('None',)
        raise TypeError(_2)
    raise TypeError(_1)


def horizon(p, longest, a):
    if p[0] == 'L2':
        far = ((py.sqrt(a) + 1) + (2 * longest))
        return (far * far)
    return (a + (2 * longest))


def stays_nearer(d, claim):
    stated = claim[5]
    w = free_units(claim)
    e = claim[3]
    _1 = claim[0]
    if _1[0] == 'L2':
        reach = longest_move(d, claim)
        def _2(a, b):
            if reach[0] == 'Some':
                longest = reach[1]
                return (horizon(('L2',), longest, a) < b)
            if reach[0] == 'None':
                return False
            raise TypeError(reach)
        return _2
    if _1[0] == 'L1':
        _3 = stated[5]
        if _3[0] == 'Some':
            r = _3[1]
            is_enough = outgains(stated[0], r, w, e)
            def _4(a, b):
                return is_enough(((b - a), (2 * d)))
            return _4
        if _3[0] == 'None':
            _5 = corner(stated)
            if _5[0] == 'Some':
                gaps = _5[1]
                longest = size0(metric_of(('L1',)), gaps)
                def _6(a, b):
                    return ((a + (2 * longest)) < b)
                return _6
            if _5[0] == 'None':
                def _7(_8, _9):
                    return False
                return _7
            raise TypeError(_5)
        raise TypeError(_3)
    if _1[0] == 'Linf':
        _10 = stated[5]
        if _10[0] == 'Some':
            r = _10[1]
            longest = qmult(r, (size0(('Chebyshev',), w), e))
            def _11(a, b):
                return ((a < b) and qle_bool(longest, ((b - a), (2 * d))))
            return _11
        if _10[0] == 'None':
            _12 = corner(stated)
            if _12[0] == 'Some':
                gaps = _12[1]
                longest = size0(metric_of(('Linf',)), gaps)
                def _13(a, b):
                    return ((a + (2 * longest)) < b)
                return _13
            if _12[0] == 'None':
                def _14(_15, _16):
                    return False
                return _14
            raise TypeError(_12)
        raise TypeError(_10)
    raise TypeError(_1)


def is_refuted(d, claim, w, h, strict):
    stated = claim[5]
    gain = (inner(h[0], stated[2]) - h[1])
    normal = py.map2(py.mul, h[0], w)
    def _1():
        _2 = stated[5]
        if _2[0] == 'Some':
            r = _2[1]
            return outgains(stated[0], r, normal, (d * claim[3]))((gain, (d * d)))
        if _2[0] == 'None':
            return misses_bounds(stated[4], h)
        raise TypeError(_2)
    if _1():
        return True
    return ((strict and (0 <= gain)) and py.forall(py.partial(py.eq, 0), normal))


def is_within_units(d, claim, y, upper):
    p = claim[5][0]
    def _1(gap, u):
        return (py.absolute(gap), u)
    gaps = py.map2(_1, py.map2(py.sub, claim[5][2], y), claim[2])
    limit = as_score(metric_of(p), qmult(upper, (d, claim[3])))
    if p[0] == 'L2':
        def _2(gap):
            return qmult(gap, gap)
        return qle_bool(py.fold_right(qplus, (0, 1), py.map1(_2, gaps)), limit)
    if p[0] == 'L1':
        return qle_bool(py.fold_right(qplus, (0, 1), gaps), limit)
    if p[0] == 'Linf':
        def _3(gap):
            return qle_bool(gap, limit)
        return (qle_bool((0, 1), limit) and py.forall(_3, gaps))
    raise TypeError(p)


def scores_from(claim, place, z0):
    m = metric_of(claim[0])
    def _1(i):
        return apart(m, z0, place(i))
    return py.cached(_1)


def rows_around(ix, claim, z0, limit):
    return rows_near(ix, metric_of(claim[0]), claim[5][1], z0, limit)


def first_rows(ix, claim, z0, key):
    k = claim[1]
    rows = py.seq(0, row_count(ix[0]))
    sampled = sample(py.sqrt((k * py.length(rows))), rows)
    limit = key(py.last(py.firstn(k, py.sort_by(key, sampled)), 0))
    def _1(i):
        return (key(i) <= limit)
    close = py.keep(_1, rows_around(ix, claim, z0, limit))
    return py.firstn(k, py.sort_by(key, py.sort_by(py.same, (close if (k <= py.length(close)) else rows))))


def keeps_answer(data, claim, voters):
    return is_kept(py.partial(label_of, data), claim[5][3], is_in(claim[4]), voters)


def bisectors(place):
    def _1(i):
        return py.map1(py.partial(py.mul, 2), place(i))
    doubled = py.cached(_1)
    def _2(i):
        return inner(place(i), place(i))
    squared = py.cached(_2)
    def _3(near, far):
        return (py.map2(py.sub, doubled(far), doubled(near)), (squared(far) - squared(near)))
    return _3


def is_conflict_of(data, claim, place):
    d = (data[1] * claim[5][1])
    w = free_units(claim)
    bisector = bisectors(place)
    def _1(pairs, walls):
        g = py.map1(py.partial(py.mul, (2 * d)), expand(data[0], walls))
        _2 = claim[0]
        if _2[0] == 'L2':
            _3 = support(g, claim[5][4])
            if _3[0] == 'Some':
                b = _3[1]
                def _4(h, t):
                    return add_scaled(h, t[1], bisector(t[0][0], t[0][1]))
                def _5(t):
                    return ((0 < t[1]) and (t[0][1] < t[0][0]))
                return (py.forall(py.partial(py.le, 0), py.map1(py.second, pairs)) and is_refuted(d, claim, w, py.fold_left(_4, pairs, (g, b)), py.exists(_5, pairs)))
            if _3[0] == 'None':
                return False
            raise TypeError(_3)
        return False
    return _1


def always_after(data, claim, place, key):
    d = (data[1] * claim[5][1])
    w = free_units(claim)
    bisector = bisectors(place)
    is_clear = stays_nearer(d, claim)
    def _1(e):
        def _2(p):
            if is_clear(key(p), key(e)):
                return True
            _3 = claim[0]
            if _3[0] == 'L2':
                return ((key(p) <= key(e)) and is_refuted(d, claim, w, bisector(e, p), (p < e)))
            return (((p < e) and (key(p) == key(e))) and (apart(('Manhattan',), place(p), place(e)) == 0))
        return py.cached(_2)
    return py.cached(_1)


def far_behind(is_clear, key):
    def _1(a):
        def _2(e):
            return is_clear(a, key(e))
        return py.cached(_2)
    behind = py.cached(_1)
    def _3(guards):
        return behind(py.absolute(py.maximum(py.map1(key, guards))))
    return _3


def next_cases(data, claim, place, key):
    class_of = py.cached(py.partial(label_of, data))
    loses_ties = py.cached(is_in(claim[4]))
    before = always_after(data, claim, place, key)
    is_behind = far_behind(stays_nearer((data[1] * claim[5][1]), claim), key)
    refutes = is_conflict_of(data, claim, place)
    def _1(cases, s):
        return take_step(row_count(data), claim[1], class_of, claim[5][3], loses_ties, before, is_behind, refutes, cases, s)
    return _1


def contenders(ix, claim, key, voters):
    stated = claim[5]
    enemies = py.partial(enemies_in, py.partial(label_of, ix[0]), stated[3])
    _1 = longest_move((ix[0][1] * stated[1]), claim)
    if _1[0] == 'Some':
        longest = _1[1]
        limit = horizon(claim[0], longest, py.maximum(py.map1(key, voters)))
        def _2(i):
            return (key(i) <= limit)
        return py.keep(_2, enemies(rows_around(ix, claim, stated[2], limit)))
    if _1[0] == 'None':
        return enemies(py.seq(0, row_count(ix[0])))
    raise TypeError(_1)


def all_cases(ix, claim, key, voters):
    return ('Open', first_case(claim[1], py.partial(label_of, ix[0]), contenders(ix, claim, key, voters)), ('Proved',))


def needs_no_proof(stated):
    def _1():
        _2 = stated[5]
        if _2[0] == 'Some':
            r = _2[1]
            return qle_bool(r, (0, 1))
        if _2[0] == 'None':
            return False
        raise TypeError(_2)
    return (_1() or py.forall(is_frozen, stated[4]))


def check_vote_radius(ix, claim):
    data = ix[0]
    stated = claim[5]
    place = places(data, stated)
    key = scores_from(claim, place, stated[2])
    if (((((ix[1] and (0 < claim[1])) and (claim[1] <= row_count(data))) and (py.length(stated[2]) == data[0])) and (py.length(claim[2]) == data[0])) and is_allowed(stated, stated[2])):
        voters = first_rows(ix, claim, stated[2], key)
        def _1():
            _2 = stated[6]
            if _2[0] == 'Some':
                p = _2[1]
                y = p[0]
                upper = p[1]
                return ((is_allowed(stated, y) and is_within_units((data[1] * stated[1]), claim, y, upper)) and negb(keeps_answer(data, claim, first_rows(ix, claim, y, scores_from(claim, place, y)))))
            if _2[0] == 'None':
                return True
            raise TypeError(_2)
        if (keeps_answer(data, claim, voters) and _1()):
            if needs_no_proof(stated):
                return True
            _3 = py.fold_left(next_cases(data, claim, place, key), claim[6], all_cases(ix, claim, key, voters))
            if _3[0] == 'Proved':
                return True
            return False
        return False
    return False
