(* Coq's naturals have no upper limit. OCaml's integers do, and must not pass it unnoticed. *)

let overflow () = failwith "a natural outgrew OCaml's integers"
let add a b = if a > max_int - b then overflow () else a + b
let mul a b = if a > 0 && b > max_int / a then overflow () else a * b
