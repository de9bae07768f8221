(* Calls to the model of the long accumulator, such as ["accumulator","sign_of",[4,5,0,0,1]].
   An accumulator is written as the kernel keeps it: the span in place of the first two limbs.
   The answer is null where the kernel would overflow a word or leave its limbs. *)

open Wire

module Zarith = Z (* the extracted code has a module Z too *)
open Limbs
module Z = Zarith

let total v =
  match list integer v with
  | span_first :: span_stop :: rest -> { span_first; span_stop; limbs = Z.zero :: Z.zero :: rest }
  | _ -> expected "an accumulator" v

let of_integer n = Int n
let of_integers l = List (List.map of_integer l)
let of_total t = of_integers (t.span_first :: t.span_stop :: List.tl (List.tl t.limbs))
let of_two (a, b) = of_integers [ a; b ]
let or_null write = function None -> Null | Some x -> write x

let accumulator operation arguments =
  match (operation, arguments) with
  | "constants", [] -> of_integers [ bASE; lIMBS; lOWEST; mOST_ADDITIONS ]
  | "new", [ factors ] -> of_total (new_accumulator (positive factors))
  | "clear", [ t ] -> or_null of_total (clear (total t))
  | "add_product", [ t; times; a; b ] ->
      or_null of_total (add_product (total t) (integer times) (integer a) (integer b))
  | "sign_of", [ t ] -> or_null of_integer (sign_of (total t))
  | "normalize", [ t ] ->
      or_null (fun (sign, t) -> List [ Int sign; of_total t ]) (normalize (total t))
  | "top_digits", [ t ] -> or_null of_two (top_digits (total t))
  | "add_multiple", [ t; sign; a; b ] ->
      or_null of_total (add_multiple (total t) (integer sign) (total a) (total b))
  | "round_both_ways", [ doubled; steps; near ] ->
      (* The length is given by twice its bits, which are odd if it lies between two doubles. *)
      let beyond bits = Z.of_int (Z.sign (Z.sub (integer doubled) (Z.add bits bits))) in
      or_null of_two (round_both_ways beyond (nat steps) (integer near))
  | _ -> expected "an operation of the accumulator" (Name operation)
