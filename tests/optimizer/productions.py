"""The grammar of jobs. `$s` stands for any production of `s`, and `$S` for a variable or a field.

Productions are divided by ` ; ` or by a new line. In a statement, `>` starts an indented line and
`|` one that is not, and `@s` is a new variable that holds an `s`.
"""

EXPRESSIONS = {
    # Text
    "s": r"""
        $s.lower() ; $s.upper() ; $s.strip() ; $s.lstrip() ; $s.rstrip() ; $s.strip($chars)
        $s.lstrip($chars) ; $s.rstrip($chars) ; $s.title() ; $s.casefold() ; $s.zfill(4) ; $s[$cut]
        $s[$cut] ; $S[$end] ; $s[:$i % 4] ; $s.replace($part, $lit) ; $lit ; ($s + $s) ; ($s + $lit)
        ($lit + $s) ; ($s * 2) ; ($s or $s) ; ($s if $b else $s) ; $s.split($sep)[$end]
        $s.partition($sep)[$end] ; $s.rpartition($sep)[2] ; ($l or ['-'])[$end]
        $s.split($sep, 1)[$end] ; $s.partition($sep)[1] ; $lit.join($l) ; $lit.join(($s, $s))
        $S.join([$s, $lit]) ; ''.join(c for c in $s if c.isalpha()) ; '-'.join(map(str, $m))
        str($i) ; str($f) ; str($a) ; repr($a) ; format($i, '05d') ; format($i) ; str(type($a))
        f"{$S}:{$I}" ; f"{$S}" ; f"{$F:.1f}é" ; f"{$S!r:>8}{$A}" ; f"{$I:{3}}{$I > 2}" ; f"{$A=}"
        ('%s-%d' % ($s, $i)) ; '{}/{k}'.format($s, k=$a) ; NAMES.get($s, $s) ; NAMES.get($s, '?')
        re.sub(r'\W', '', $s) ; $s.translate(NO_MARKS) ; $s.strip(string.punctuation) ; self.label
        $d.isoformat() ; $d.strftime('%a %m') ; clean($s) ; self.tag($s) ; size_of($i)
        first_long($l) ; json.dumps($a) ; json.dumps(($s, [$i, $a])) ; json.dumps([$s, $f])
        max($l, key=len, default='') ; min($s, $s)
        $s.encode().decode('latin-1') ; hashlib.md5($s.encode()).hexdigest()[:2]
        task.getInputPath() ; urlparse($s).path ; next(csv.reader([$s + ',z']))[0]
        type($a).__name__ ; min($l + ['z'], key=lambda w: (len(w), $S)) ; Point($s, $i).name
        Item($s).name ; ('x', 'y')[$b]
    """,
    # Whole numbers. A plus sign keeps dirty text from being multiplied into gigabytes.
    "i": r"""
        len($s) ; len($l) ; $int ; ($i + $i) ; ($i - $i) ; (+$i * +$i) ; ($i // $divisor) ; (-$i)
        ($i % $divisor) ; ($i // ($i or 1)) ; ($i % ($i or -3)) ; ($int // $I) ; abs($i)
        (+$i * $int) ; ($I ** 2) ; ($i & 6) ; ($i >> 1) ; (~$i) ; int($f) ; round($f) ; int($b)
        ($b + $b) ; (-$b) ; $s.count($part) ; $s.find($part) ; sum($m) ; sum(c == 'a' for c in $s)
        max($i, $i) ; min($m, default=0) ; ($i if $b else $i) ; ($i or $i) ; WEIGHTS.get($s, 0)
        $d.year ; $d.weekday() ; ($d - date(2024, 1, 1)).days ; to_int($t) ; int($t)
        int(str($i)[$cut] or 0) ; divmod($i, 7)[$end] ; math.floor($f) ; len(set($l)) ; self.limit
        Point($s, $i)[1] ; sum([k for k in counted($l, task)]) ; Counter($l)['a']
        sum([$i, $i, $b]) ; scaled($i, by=$i) ; scaled($i)
    """,
    "f": r"""
        float($t) ; float($i) ; $float ; ($f + $f) ; ($f - $i) ; (+$f * +$f) ; ($i * $float) ; (-$f)
        ($f / $divisor) ; ($i / $divisor) ; ($i / ($i or 1)) ; ($f / $F) ; ($f // 2) ; ($f % -1.5)
        abs($f) ; round($f, 1) ; math.sqrt(abs($f)) ; max($f, $i) ; min($f, 0.0)
        ($f if $b else $i) ; sum([$f, $f, 0.1]) ; ($b * $f) ; float(str($f)) ; ($f * 0)
    """,
    "b": r"""
        ($i $op $i) ; ($i $op $int) ; ($f $op $f) ; ($i $op $f) ; ($s $op $s) ; ($s == $lit)
        ($lit != $s) ; ($a == $a) ; (0 <= $i < $i) ; ($f < $i <= $f != 3) ; ($part in $s)
        ($s in $s) ; ($s not in STOP) ; ($s in NAMES) ; ($s in LONG) ; ($s $op $lit)
        bool(re.$finder($regex, $s)) ; ($s in $l) ; ($s in ('a', 'dog')) ; ($i in {1, 2.0, $I})
        ($a in [None, 1, $S]) ; $s.startswith($part) ; $s.endswith($part)
        $s.startswith(('a', 'D')) ; $s.isdigit() ; $s.isalpha() ; (not $a) ; (not $s) ; bool($a)
        bool($l) ; ($b and $b) ; ($b or $b) ; ($a is None) ; ($a is not None) ; ($b is True)
        isinstance($a, $type) ; (type($a) is int) ; any($each) ; all($each)
        bool(re.search('a.', $s)) ; ($b == $i) ; (WORD.match($s) is not None)
        ($d > date(2024, 2, 1)) ; self.is_on ; ($l == $l)
    """,
    # Lists of text, and of whole numbers
    "l": r"""
        $s.split() ; $S.split() ; $s.split($sep) ; $s.split($sep, $most) ; $s.split(None, 1)
        $s.rsplit($sep, 1) ; $s.splitlines() ; re.findall($pattern, $s) ; WORD.findall($s)
        $l[$cut] ; re.split('[ ,]', $s) ; next(csv.reader([$s], delimiter=';'))
        next(csv.reader([$S])) ; list(re.$finder($regex, $S).groups()) ; sorted($l)
        sorted(set($l)) ; list($s[:5]) ; ($l + $l) ; [$s, $s] ; [w.lower() for w in $l]
        [w for w in $l if w not in STOP] ; [w + $S for w in $l if $b]
        [c for w in $l for c in w.split('a') if c] ; list(map(str.strip, $l))
        list(filter(None, $l)) ; list(reversed($l)) ; list(tokens($s))
        [a + b for a, b in zip($l, $l)] ; ($l if $b else []) ; [$s for _ in range($i % 3)]
        list($s.partition($sep)) ; [w[$cut] for w in $l] ; [*$l, $s]
        sorted($l, key=lambda w: w[::-1]) ; list(Counter($l).elements())
    """,
    "m": r"""
        [len(w) for w in $l] ; list(map(len, $l)) ; list(range($i % 4)) ; [$i, $i] ; $m[$cut]
        [k * $I for k in range(1, $i % 5)] ; [k for k, w in enumerate($l) if w] ; sorted($m)
        [int(w) for w in re.findall(r'\d+', $s)] ; list(map(int, [$t, $t]))
    """,
    "d": r"""
        date.fromisoformat($D) ; datetime.strptime($D, '%Y-%m-%d').date()
        (date(2024, 1, 31) + timedelta(days=$i % 50)) ; date(*map(int, $D.split('-')))
        date(*time.strptime($D, '%Y-%m-%d')[:3])
    """,
    # Anything
    "a": r"""
        $s ; $s ; $i ; $i ; $f ; $b ; $l ; $m ; $d ; None ; $A ; $A ; ($a, $a) ; [$a, $a] ; ($a,)
        {'k': $a, 'v': $a} ; {'k': $s, 'v': $i} ; {$s: $a} ; ($a if $b else $a) ; ($a or $a)
        ($a and $a) ; NAMES.get($s) ; LISTS.get($s) ; Point($s, $a) ; Item($s, size=$a) ; tuple($l)
        $s.encode() ; {w: len(w) for w in $l} ; Counter($l) ; list(zip($l, $m))
        list(enumerate($l)) ; () ; {} ; [] ; [[w] for w in $l] ; $s.partition($sep)
        $s.split($sep, 1) ; halves($s) ; Decimal($i) ; [$A] * 2 ; dict(zip(('p', 'q'), $l))
        ($A + $A) ; ($A * 1) ; list(combinations($l[:3], 2)) ; {len(w) for w in $l}
    """,
    "key": r"""
        $s ; $s ; $s ; $S ; $S ; $i ; ($i % 3) ; 'all' ; None ; ($s, $i) ; ($s, ($b, $f)) ; $f ; $b
        $d ; ($s if $b else $i) ; ($i % 2 if $b else $b) ; (1.0 if $b else 1) ; Point($s, $i)
        tuple($l) ; $a
    """,
    "few": "$S[:1] ; $S ; ($I % 3) ; 'all' ; None ; ($I % 2, 'k') ; (1.0 if $b else 1) ; $b",
    "items": r"""
        $l ; $l ; $L ; $S.split() ; tokens($s) ; (w.upper() for w in $l) ; map(str.lower, $l)
        ($s, $s) ; $s[:3] ; sorted(set($l)) ; NAMES ; reversed($l) ; filter(None, $l) ; Counter($l)
    """,
    "each": "w in STOP for w in $l ; int(w) > 1 for w in [$t, $s] ; k > $I for k in $m",
    "lit": r"'a' ; '' ; 'dog' ; ' ' ; 'é' ; '\0' ; 'café' ; '-' ; 'longlonglong' ; '\n' ; ', '",
    "part": r"'a' ; 'aa' ; '' ; ' ' ; 'é' ; 'ab' ; 'g' ; '\n' ; '\0' ; 'longlongl' ; 'a b' ; '.'",
    "sep": r"' ' ; ' ' ; 'a' ; 'aa' ; ',' ; '-' ; '::' ; 'é' ; '\n' ; '\0' ; 'a ' ; '\t' ; 'ab'",
    "chars": r"""'a' ; '.,' ; ' "' ; '' ; 'aé' ; None ; '\n' ; '\0' ; 'ad g'""",
    "cut": ":1 ; 1: ; :-1 ; -2: ; 1:3 ; 2:1 ; : ; ::-1 ; ::2 ; -9:9 ; :0 ; 1:-1 ; True: ; :10**20",
    "end": "0 ; 0 ; -1 ; -1 ; 0 ; -1 ; 1 ; -2",
    "most": "1 ; 2 ; 0 ; -1 ; maxsplit=1",
    "op": "< ; <= ; == ; != ; > ; >=",
    "int": "0 ; 1 ; 2 ; 5 ; (-1) ; (2**31) ; (2**53 + 1) ; (2**62) ; (-2**63) ; (10**20) ; True",
    "divisor": "2 ; 3 ; (-3) ; 10 ; (-1) ; (2**62) ; 7",
    "float": "0.5 ; 0.1 ; (-0.0) ; 0.0 ; 1.0 ; 1e308 ; 9007199254740992.0 ; math.inf",
    "type": "int ; str ; (int, float) ; bool ; list ; dict ; tuple",
    "pattern": r"""
        r'\w+' ; r"[\w']+" ; r'\b\w+\b' ; r'\S+' ; '[a-z]+' ; '[^a]+' ; r'\W+' ; r'\s+' ; r'(\d+)'
        'a.' ; r'[^\W\d]+' ; '(?i)[a-k]+' ; r'[\0- ]+' ; '[é-ü]+' ; r'\D+'
    """,
    "regex": r"""
        r'$anchor($run)$run$ending' ; r'$run(?P<a>$run$run)$run' ; r'($run)$run($run)$run$ending'
    """,
    "run": "$class$times ; $class$times ; $class$times ; a ; [ ] ; o ; \\. ; - ; (?:ab)",
    "class": r"\w ; \S ; . ; . ; \d ; [a-z] ; [^a] ; [^ ] ; a ; \s ; \W ; é",
    "times": "+ ; + ; * ; * ; ? ; +? ; *? ; {2} ; {1,3} ; {0,2}? ; ++",
    "anchor": r"^ ; (?:) ; (?:) ; (?:) ; \b ; (?s) ; (?a) ; (?i)",
    "ending": r"(?:) ; (?:) ; \Z ; (?:$) ; a",
    "group": "m.group(1) ; m[0] ; m.groups() ; m.groupdict() ; m.group(0, 1) ; m.span(1)",
    "finder": "match ; search ; search ; fullmatch",
    "test": "$b ; $b ; $b ; $s ; $i ; $l ; $a ; not $b ; $b and $s ; not ($b or $i)",
    "error": "Exception ; Exception ; (ValueError, LookupError, TypeError) ; ValueError",
}

# In these, `$emit` emits a pair, `$block` is some statements, and `$leave` ends a turn of a loop.
STATEMENTS = r"""
    $emit ; $emit ; $emit ; @s = $s ; @s = $s ; @i = $i ; @f = $f ; @l = $l ; @a = $a ; @s: str = $s
    @s, @i = $s, $i ; @s, _, @s = $s.partition($sep) ; @s, *@l = $s.split($sep) ; @i = @i = $i
    *@l, @s = $s.split($sep) ; @s, @s = halves($s) ; @i, @i = map(int, ($t, $t)) ; @a = $A
    if $test: >$block ; if $test: >$block |else: >$block ; if $test: >$leave
    if $test: >$emit |elif $test: >$block |else: >$leave ; if $test: >@a = $a |else: >@= = $a
    @i = $i |if $test: >@= += $i ; @s = $s |if $test: >@= = $s ; @a = $a |if $test: >@= = $a
    if (@i := $i) > 1: >$block ; if $b and (got := $s): >$emit >task.count(got[:1].lower())
    if found := re.search(r'(\w)(\w)?', $s): >@a = found.group(2) >@s = found[1] >$emit
    for @s in $items: >$block ; for @s in $items: >$emit ; for @i, @s in enumerate($l): >$block
    for @i in range($i % 4): >$block ; for @s, @s in zip($l, $L[1:]): >$block
    for @s, @i in Counter($l).items(): >$block ; for @s in $items: >if $test: >>break >$emit
    for @s in $items: >if $test: >>$emit >>break |else: >$emit ; for @i in $m: >$emit |else: >$emit
    @i = 0 |for w in $items: >@= += len(w) >$emit ; @s = '' |for w in $items: >$emit >@= = w
    @f = 0.0 |for k in $m: >if k % 2: >>continue >@= += k / 3
    try: >$block |except $error: >$handler ; try: >@i = int($t) |except $error: >@= = -1
    try: >$block |except $error as error: >task.count(str(error)[:9]) |else: >$emit
    task.count('seen') ; task.count($s) ; task.count('sum', $i) ; task.count('b', len($s))
    m = re.$finder($regex, $S) |@a = $group if m else None |$emit
    if m := re.compile($regex).$finder($s): >@a = $group >task.count(m[1])
    log.debug('at %s', $a) ; assert $I != 7, $s ; if $I % 11 == 3: >$rare ; pass
"""
HANDLERS = r"""
    pass ; continue ; task.count('bad') ; $emit ; task.reject($S, 'bad') ; print('bad')
    task.count('bad') |continue ; log.warning('bad')
"""
RARE_STATEMENTS = r"""
    print($a) ; task.reject($a) ; raise ValueError($s) ; break ; return ; task.count('part', 0.1)
    task.output('side').collect($s, $i) ; log.warning('odd %s', $s) ; sys.stderr.write($s) ; $odd
    $odd ; try: >$emit |finally: >task.count('done') ; while True: >$emit >break
    task.setStatus($s)
"""
# Each of these makes one record depend on another, so the optimizer must leave it to Python.
STATEFUL_STATEMENTS = r"""
    self.total += 1 |@i = self.total ; @b = $S in SEEN |SEEN.add($S) ; @i = next(SERIALS)
    @s = last |last = $s[:99] ; if $test: >last = $s[:99] |@s = last ; @i = remember($s)
    @i = TALLY[$S] + len(TALLY) ; held = LISTS['a'] |held += [1] |@i = len(held)
    @i = task.random.randrange(9) ; @i = self.ticket ; @i = len(kept) |kept.append(1)
    try: >last = str(int($t)) |except Exception: >pass |@s = last ; for last in $l: >pass |@s = last
    @i = grow(kept) ; @s = last |$b and (last := $s[:99])
"""

# The values that a map gives, and what a fold may do with one that is called `v`.
SHAPES = [
    {
        "value": "1 ; 1 ; 2 ; $i ; $I ; $N ; $N ; $N ; len($s) ; $b ; $f ; $F ; 0.1 ; $t",
        "term": "v ; v ; v ; int(v) ; float(v)",
        "getter": "key=abs",
        "sum": "sum(values)",
    },
    {
        "value": "($I, 1) ; ($N, $i) ; (1, 2) ; [$N, 1] ; ($F, $I) ; Point($I, $N)",
        "term": "v[0] ; v[1] ; v[-1] ; int(v[0])",
        "getter": "key=itemgetter(1)",
        "sum": "[sum(each) for each in zip(*values)] ; tuple(map(sum, zip(*values)))",
    },
    {
        "value": "($N, $s) ; ($I % 3, $S) ; ($F, $S) ; ($I, $A) ; (1, 'a')",
        "term": "v[0] ; v[0] ; float(v[0])",
        "getter": "key=itemgetter(0)",
        "sum": "(sum(n for n, _ in values), '')",
    },
    {
        "value": "{'n': $N, 's': $S} ; {'n': $I, 'x': $F} ; {'n': 1}",
        "term": "v['n'] ; v['n'] ; int(v['n'])",
        "getter": "key=itemgetter('n')",
        "sum": "{'n': sum(v['n'] for v in values)}",
    },
]
FOLDS = {
    "view": "values ; values ; $parts ; $parts ; list($view)",
    "parts": "($term for v in values) ; [$term for v in values]",
    "terms": "$parts ; $parts ; $parts ; map(int, $terms) ; sorted($terms)",
    "order": "key=lambda v: $term ; key=lambda v: -$term ; $getter ; key=None ; key=str",
    "k": "1 ; 2 ; 3 ; 10 ; self.limit",
    "fold": r"""
        sum($terms) ; sum($terms) ; $sum ; sum(1 for _ in values) ; len(list($view)) ; max($view)
        min($view) ; max($terms) ; max(values, $order) ; min(values, $order) ; sorted($view)[:$k]
        sorted(values, $order, reverse=True)[:$k] ; sorted($view)[-$k:] ; sorted(values, $order)[-1]
        heapq.nlargest($k, $view) ; heapq.nsmallest($k, values, $order) ; statistics.mean($terms)
        $sum ; $sum ; total_of($terms)
        functools.reduce(operator.add, $terms) ; (sum($terms) / 3) ; sorted($terms)[1:2] ; 0
        sum($terms, 0.1) ; sum($term * 2 for v in values) ; sum(1 for v in values if $term > 1)
        len(set($terms)) ; list(values)[0] ; any($terms) ; math.fsum($terms) ; len(sorted(values))
    """,
    "step": r"""
        total += $term ; total = total + $term ; total += $term ; total -= $term ; total += count
        best = max(best, $term) ; best = min($term, best) ; count += 1 ; count += 1 ; pass
        if $term $op best: >best = $term >which = v
        if which is None or $term > which: >which = $term ; if $term > best: >best, which = $term, v
        if $term > 2: >count += 1 ; which = v ; if total > 20: >break
    """,
    "start": "0 ; 0 ; 0 ; 0.0 ; 1 ; 0.1 ; (2**53)",
    "reduction": r"""
        result = $fold ; result = $fold ; values = list(values) |result = $fold, $fold
        values = list(values) |result = $fold, len(values), $fold ; result = $fold, $fold
        total = $start |count = best = 0 |which = None |for v in values: >$step >$step
            |result = total, count, best, which
        total = $start |count = 0 |for v in values: >total += $term >count += 1
            |result = total / count
        try: >result = $fold |except Exception as error: >result = repr(error)
    """,
    "combination": "$sum ; $sum ; max(values) ; min(values, $order) ; $fold ; sum($terms)",
}

# A job's module has those of these that it names.
DEFINITIONS = {
    **{name: f"import {name}" for name in ("csv", "functools", "hashlib", "heapq", "itertools")},
    **{name: f"import {name}" for name in ("json", "math", "operator", "re", "statistics")},
    **{name: f"import {name}" for name in ("string", "sys", "time")},
    **{name: f"from datetime import {name}" for name in ("date", "datetime", "timedelta")},
    **{
        name: f"from collections import {name}" for name in ("Counter", "defaultdict", "namedtuple")
    },
    "HappyJob": "from happy import HappyJob",
    "JoinJob": "from happy.join import JoinJob",
    "dataclass": "from dataclasses import dataclass",
    "decode_json": "from happy.json import decode as decode_json",
    "Decimal": "from decimal import Decimal",
    "combinations": "from itertools import combinations",
    "itemgetter": "from operator import itemgetter",
    "urlparse": "from urllib.parse import urlparse",
    "log": "from happy.log import log",
    "STOP": "STOP = {'a', 'the', '', 'café'}",
    "LONG": "LONG = ['to-do', 'a b a b', 'a b a b ', 'long' * 30, 'a\\0', 'aa', '2024-01-10']",
    "NAMES": "NAMES = {'a': 'one', 'dog': 'chien', 'Cat': 'été'}",
    "WEIGHTS": "WEIGHTS = {'a': 1, 'dog': 2**70, 'the': True, 'aa': -4}",
    "LISTS": "LISTS = {'a': [1], 'dog': [], 'the': [[2], 'x']}",
    "NO_MARKS": "NO_MARKS = str.maketrans('', '', '.-')",
    "WORD": "WORD = re.compile(r'[a-z]+', re.I)",
    "SEEN": "SEEN = set()",
    "SERIALS": "SERIALS = itertools.count()",
    "TALLY": "TALLY = defaultdict(int)",
    "Point": "Point = namedtuple('Point', 'name size')",
    "Item": "@dataclass |class Item: >name: str >size: int = 0",
    "clean": "def clean(word): >word = word.strip('.') >return word.lower() if word else '-'",
    "halves": "def halves(text): >middle = len(text) // 2 >return text[:middle], text[middle:]",
    "scaled": "scaled = lambda n, by=3: +n * +by",
    "size_of": "def size_of(n): >if n < 2: >>return 's' >elif n < 9: >>return 'm' >return str(n)",
    "first_long": "def first_long(words): >for w in words: >>if len(w) > 2: >>>return w >return ''",
    "to_int": "def to_int(text): >try: >>return int(text) >except ValueError: >>return 0",
    "tokens": "def tokens(s): >for w in s.split(): >>if w == 'x1': >>>return >>yield w >yield ''",
    "counted": "def counted(words, task): >for w in words: >>task.count('words') >>yield len(w)",
    "remember": "def remember(word, seen={}): >return seen.setdefault(word, len(seen))",
    "grow": "def grow(items): >items += [0] >return len(items)",
    "total_of": "def total_of(numbers): >total = 0 >for n in numbers: >>total += n >return total",
}
MEMBERS = {
    "label": "label = 'L'",
    "limit": "limit = 4",
    "is_on": "is_on = True",
    "total": "total = 0",
    "tag": "def tag(self, text): >return f'<{text}>'",
    "ticket": "@property |def ticket(self): >self.total += 1 >return self.total",
}
