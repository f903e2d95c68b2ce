// One hop. Each has a MATCH of its own, since a single MATCH would never use a relationship twice.
MATCH (n)<<arrow>>(m) WHERE <<condition>>
WITH m AS n, <<sums>>
