(* Runs the checkers of checker/ on the very values that the generated Python takes: a record is the
   list of its fields, and any other value is a constructor's name followed by its arguments. *)

open Wire
open Checker

let boolean = function Bool b -> b | v -> expected "a boolean" v
let sparse = list (pair nat integer)

let option item = function
  | List [ Name "None" ] -> None
  | List [ Name "Some"; x ] -> Some (item x)
  | v -> expected "an option" v

let rational v =
  let qnum, qden = pair integer positive v in
  { qnum; qden }

let metric = function
  | List [ Name "Euclidean" ] -> Euclidean
  | List [ Name "Manhattan" ] -> Manhattan
  | List [ Name "Chebyshev" ] -> Chebyshev
  | List [ Name "Hamming" ] -> Hamming
  | List [ Name "Cosine" ] -> Cosine
  | List [ Name "InnerProduct" ] -> InnerProduct
  | List [ Name "Jaccard" ] -> Jaccard
  | v -> expected "a metric" v

let norm = function
  | List [ Name "L2" ] -> L2
  | List [ Name "L1" ] -> L1
  | List [ Name "Linf" ] -> Linf
  | v -> expected "a norm" v

let table = function
  | List [ Name "Dense"; rows ] -> Dense (list (list integer) rows)
  | List [ Name "Sparse"; rows ] -> Sparse (list sparse rows)
  | v -> expected "a table" v

let training = function
  | List [ width; scale; cells; labels ] ->
      { width = nat width; scale = positive scale; cells = table cells; labels = list nat labels }
  | v -> expected "training data" v

let rec layout = function
  | List [ Name "Uncut" ] -> Uncut
  | List [ Name "Cut"; axis; threshold; below; above ] ->
      Cut (nat axis, integer threshold, layout below, layout above)
  | v -> expected "a layout" v

let distance = function
  | List [ Name "Exact"; s ] -> Exact (rational s)
  | List [ Name "RoundedUp"; d ] -> RoundedUp (rational d)
  | List [ Name "Near"; d ] -> Near (rational d)
  | List [ Name "Overflow" ] -> Overflow
  | v -> expected "a distance" v

let vote = function
  | List [ Name "Uniform"; outcome; determined; counts ] ->
      Uniform (option nat outcome, boolean determined, sparse counts)
  | List [ Name "Weighted"; outcome; determined ] -> Weighted (option nat outcome, boolean determined)
  | List [ Name "Unstated" ] -> Unstated
  | v -> expected "a vote" v

let question = function
  | List [ m; query; finer; left_out ] ->
      { measured_by = metric m; query = sparse query; finer = positive finer;
        left_out = option nat left_out }
  | v -> expected "a question" v

let prediction = function
  | List [ asked; neighbors; distances; voted ] ->
      { asked = question asked; neighbors = list nat neighbors;
        distances = list (list distance) distances; voted = vote voted }
  | v -> expected "a prediction" v

let pruning = function
  | List [ p; r; kept; matching; gap ] ->
      { separated_in = norm p; separation = rational r; kept = list nat kept;
        matching = list (pair nat nat) matching; optimality_gap = nat gap }
  | v -> expected "a pruning" v

let radius = function
  | List [ p; refinement; centre; answer; bounds; lower; example ] ->
      { moved_in = norm p; refinement = positive refinement; centre = list integer centre;
        answer = nat answer; bounds = list (pair (option integer) (option integer)) bounds;
        lower = option rational lower; example = option (pair (list integer) rational) example }
  | v -> expected "a radius" v

let step = function
  | List [ Name "Split"; row ] -> Split (nat row)
  | List [ Name "Focus"; listed ] -> Focus (list (pair (option nat) nat) listed)
  | List [ Name "Screen"; guards ] -> Screen (list nat guards)
  | List [ Name "Conflict"; pairs; walls ] ->
      Conflict (list (pair (pair nat nat) integer) pairs, sparse walls)
  | List [ Name "Count" ] -> Count
  | v -> expected "a step" v

let vote_radius = function
  | List [ p; k; units; units_over; ties; bracket; steps ] ->
      { ranked_in = norm p; neighbor_count = nat k; units = list positive units;
        units_over = positive units_over; wins_ties_with = list nat ties;
        bracket = radius bracket; steps = list step steps }
  | v -> expected "the radius of a vote" v

let check name arguments =
  match (name, arguments) with
  | "check_prediction", [ data; hint; claim ] ->
      check_prediction (make_index (training data) (layout hint)) (prediction claim)
  | "check_pruning", [ data; hint; claim ] ->
      check_pruning (training data) (layout hint) (pruning claim)
  | "check_vote_radius", [ data; hint; claim ] ->
      check_vote_radius (make_index (training data) (layout hint)) (vote_radius claim)
  | _ -> failwith ("no function " ^ name ^ " takes these arguments")
