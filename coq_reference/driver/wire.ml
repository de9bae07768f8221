(* The part of JSON that requests and answers use: no spaces, escapes or objects. *)

type t = Null | Bool of bool | Int of Z.t | Name of string | List of t list

let parse line =
  let at = ref 0 in
  let next () = incr at; line.[!at - 1] in
  let take_while wanted =
    let start = !at in
    while !at < String.length line && wanted line.[!at] do incr at done;
    String.sub line start (!at - start)
  in
  let rec value () =
    match line.[!at] with
    | '[' ->
        incr at;
        if line.[!at] = ']' then (incr at; List []) else List (items ())
    | '"' ->
        incr at;
        let name = take_while (fun c -> c <> '"') in
        incr at;
        Name name
    | _ -> (
        match take_while (fun c -> c <> ',' && c <> ']') with
        | "null" -> Null
        | "true" -> Bool true
        | "false" -> Bool false
        | digits -> Int (Z.of_string digits))
  and items () =
    let first = value () in
    match next () with
    | ',' -> first :: items ()
    | ']' -> [ first ]
    | c -> failwith (Printf.sprintf "unexpected %c" c)
  in
  value ()

let rec to_string = function
  | Null -> "null"
  | Bool b -> string_of_bool b
  | Int n -> if Z.fits_int n then string_of_int (Z.to_int n) else Z.to_string n
  | Name name -> Printf.sprintf "%S" name
  | List items -> "[" ^ String.concat "," (List.map to_string items) ^ "]"

(* Reading arguments *)

let expected what value = failwith ("expected " ^ what ^ ", got " ^ to_string value)
let nat = function Int n when Z.sign n >= 0 -> n | v -> expected "a natural" v
let positive = function Int n when Z.sign n > 0 -> n | v -> expected "a positive integer" v
let integer = function Int n -> n | v -> expected "an integer" v
let list item = function List items -> List.map item items | v -> expected "a list" v
let option item = function Null -> None | v -> Some (item v)
let pair a b = function List [ x; y ] -> (a x, b y) | v -> expected "a pair" v

(* Answers each line of the input with [call name arguments].
   ["each",["f",a],[[b],[c]]] stands for ["f",a,b] and ["f",a,c], and gets a list of answers. *)
let serve call =
  let answer = function
    | List [ Name "each"; List (Name name :: shared); rests ] ->
        List (list (fun rest -> call name (shared @ list Fun.id rest)) rests)
    | List (Name name :: arguments) -> call name arguments
    | v -> expected "a call" v
  in
  try
    while true do
      print_endline (to_string (answer (parse (input_line stdin))))
    done
  with End_of_file -> ()
