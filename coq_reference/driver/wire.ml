(* The part of JSON that requests and answers use: no spaces, escapes or objects. *)

type t = Null | Bool of bool | Int of int | Name of string | List of t list

let parse line =
  let input = Scanf.Scanning.from_string line in
  let peek () = Scanf.bscanf input "%0c" Fun.id in
  let next () = Scanf.bscanf input "%c" ignore in
  let rec value () =
    match peek () with
    | '[' ->
        next ();
        if peek () = ']' then (next (); List []) else List (items ())
    | '"' -> Scanf.bscanf input "%S" (fun name -> Name name)
    | 'n' -> Scanf.bscanf input "null" Null
    | _ -> Scanf.bscanf input "%d" (fun n -> Int n)
  and items () =
    let first = value () in
    match Scanf.bscanf input "%c" Fun.id with
    | ',' -> first :: items ()
    | ']' -> [ first ]
    | c -> failwith (Printf.sprintf "unexpected %c" c)
  in
  value ()

let rec to_string = function
  | Null -> "null"
  | Bool b -> string_of_bool b
  | Int n -> string_of_int n
  | Name name -> Printf.sprintf "%S" name
  | List items -> "[" ^ String.concat "," (List.map to_string items) ^ "]"
