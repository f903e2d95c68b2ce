// The summed strength of the subnets that link x to each other user
CALL (i, x) {
  <<subnets>>
}
WITH member AS n, sum(strength) AS paths
